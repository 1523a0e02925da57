#include "viewer/gate/judge.h"

#include <algorithm>
#include <map>
#include <utility>

#include "viewer/gate/counterparts.h"
#include "viewer/gate/fingerprint.h"

namespace culprit {
namespace {

// A wait close to the threshold is a note in one run and a warning in the next, which is noise and no regression.
bool IsNoWorse(const Finding& now, const Finding& before) {
  constexpr uint64_t kNoise = 3;
  if (now.severity <= before.severity) return true;
  return now.CostsTime() && now.waited_ns.value_or(UINT64_MAX) / kNoise <= before.waited_ns.value_or(0);
}

// A baseline knows the user's line. The waits below it may be one finding or several, by the library's lines.
void ShareWithinLines(const std::vector<Finding>& baseline, const std::vector<Finding>& findings,
                      std::vector<std::optional<size_t>>& counterparts) {
  std::map<std::tuple<Kind, std::string, std::string>, size_t> worst;
  const auto line = [&](size_t i) { return std::tuple(findings[i].kind, findings[i].api, findings[i].site_key); };
  for (size_t i = 0; i < findings.size(); ++i) {
    const std::optional<size_t> before = counterparts[i];
    if (!before || !findings[i].CostsTime()) continue;
    size_t& known = worst.try_emplace(line(i), *before).first->second;
    if (baseline[*before].severity > baseline[known].severity) known = *before;
  }
  for (size_t i = 0; i < findings.size(); ++i) {
    if (const auto known = worst.find(line(i)); known != worst.end() && !counterparts[i])
      counterparts[i] = known->second;
  }
}

void HoldAgainstBaseline(const std::vector<Finding>& baseline, bool whole, Verdict& verdict) {
  // Suppressed findings take part, so that they are not called gone.
  std::vector<Finding> findings = verdict.report.findings;
  for (const Suppressed& suppressed : verdict.suppressed) findings.push_back(suppressed.finding);
  auto counterparts = Counterparts(baseline, findings);
  ShareWithinLines(baseline, findings, counterparts);
  auto new_callers = NewCallers(baseline, findings, counterparts);
  std::vector<bool> found(baseline.size());
  for (size_t i = 0; i < findings.size(); ++i) {
    const std::optional<size_t> counterpart = counterparts[i];
    if (!counterpart) continue;
    found[*counterpart] = true;
    if (i >= verdict.rulings.size()) continue;
    verdict.rulings[i].before = baseline[*counterpart];
    verdict.rulings[i].known = IsNoWorse(findings[i], baseline[*counterpart]) && new_callers[i].empty();
    verdict.rulings[i].new_callers = std::move(new_callers[i]);
  }
  for (size_t i = 0; whole && i < baseline.size(); ++i) {
    if (!found[i]) verdict.gone.push_back(baseline[i]);
  }
}

// A misspelt range must not pass for one without syncs.
void NoteUncheckedRanges(const Settings& settings, Verdict& verdict) {
  for (const NoSyncRange& range : settings.analysis.no_sync_ranges) {
    if (std::ranges::count(verdict.report.checked_ranges, range.name) != 0) continue;
    verdict.unchecked_ranges.push_back(range.name);
    if (std::ranges::count(settings.required_ranges, range.name) != 0)
      verdict.unchecked_fails = !settings.fail_on.empty();
  }
}

}  // namespace

Verdict Judge(Report report, const Rules& rules) {
  if (rules.scope == Scope::kSuite) {  // each test was judged whole, with its own options
    std::erase_if(report.caveats,
                  [](const Caveat& caveat) { return caveat.type == Caveat::Type::kStoredWithOtherOptions; });
  }
  const Settings& settings = rules.settings;
  const bool whole = report.complete() && rules.scope != Scope::kTest;
  Verdict verdict{std::move(report)};
  verdict.fail_on = settings.fail_on.words();
  verdict.settings_file = settings.file;
  verdict.baseline_file = settings.baseline;
  verdict.root = settings.root;

  const std::vector<bool> used = Suppress(settings.suppressions, verdict);
  for (size_t i = 0; whole && settings.when_unused != WhenUnused::kIgnore && i < used.size(); ++i) {
    if (!used[i])
      verdict.unused.push_back({settings.file, settings.suppressions[i].line, settings.suppressions[i].reason});
  }

  if (rules.scope != Scope::kTest) NoteUncheckedRanges(settings, verdict);

  const std::vector<Finding>& findings = verdict.report.findings;
  for (std::string& fingerprint : Fingerprints(findings))
    verdict.rulings.push_back({.fingerprint = std::move(fingerprint)});
  if (!rules.baseline.empty()) HoldAgainstBaseline(rules.baseline, whole, verdict);
  for (size_t i = 0; i < findings.size(); ++i) {
    verdict.rulings[i].fails = !verdict.rulings[i].known && settings.fail_on.Matches(findings[i]);
  }

  const auto only_idle = [](const Caveat& caveat) { return caveat.type == Caveat::Type::kNoCuda; };
  verdict.excused = rules.scope == Scope::kTest && !verdict.report.saw_cuda() &&
                    std::ranges::all_of(verdict.report.caveats, only_idle);
  const auto weakens = [&](const Caveat& caveat) { return settings.fail_on.IsWeakenedBy(caveat); };
  verdict.unproven = std::ranges::any_of(verdict.report.caveats, weakens) && !verdict.excused;
  verdict.unused_fails = settings.when_unused == WhenUnused::kFail && !verdict.unused.empty();
  verdict.failed = verdict.unproven || verdict.unused_fails || verdict.unchecked_fails ||
                   (rules.scope != Scope::kSuite && std::ranges::any_of(verdict.rulings, &Ruling::fails));
  return verdict;
}

}  // namespace culprit
