#include "viewer/wording/headline.h"

#include <algorithm>

#include "collector/report/text.h"

namespace culprit {
namespace {

bool AnyEnded(const Report& report, Ending ending) {
  return std::ranges::count(report.processes, ending, &ProcessSummary::ending) != 0;
}

// What ended the program is never folded away.
bool NeedsAttention(const Finding& finding, const Ruling& ruling) {
  return ruling.fails || (finding.severity != Severity::kNote && (finding.fatal || !ruling.known));
}

}  // namespace

Headline WordHeadline(const Verdict& verdict) {
  const Report& report = verdict.report;
  const std::string so_far = AnyEnded(report, Ending::kRunning) ? " so far" : "";
  std::vector<std::string> tally;
  Tone tone = Tone::kNote;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    uint64_t count = 0;
    for (size_t i = 0; i < report.findings.size(); ++i) {
      count +=
          report.findings[i].severity == severity && NeedsAttention(report.findings[i], verdict.rulings[i]) ? 1 : 0;
    }
    if (count == 0) continue;
    if (tally.empty()) tone = ToneOf(severity);
    tally.push_back(Count(count, Name(severity)));
  }
  if (!tally.empty()) return {tone, Join(tally, ", ") + so_far, true};
  if (!report.complete()) return {Tone::kWarning, "this trace cannot vouch for the run"};

  const auto loud = [](const Finding& finding) { return finding.severity != Severity::kNote; };
  const bool accepted =
      std::ranges::any_of(report.findings, loud) || std::ranges::any_of(verdict.suppressed, loud, &Suppressed::finding);
  const bool cut_short = AnyEnded(report, Ending::kSignalled) || AnyEnded(report, Ending::kVanished);
  return {cut_short ? Tone::kWarning : Tone::kGood,
          Format("no {}errors or warnings{}{}", accepted ? "new " : "", so_far,
                 cut_short ? ", but a process was not seen to exit, so its leaks are only notes" : "")};
}

std::string WordNotChecked(const Report& report) {
  const auto all_have = [&](std::string_view source) {
    return std::ranges::all_of(report.processes, [&](const ProcessSummary& process) {
      return process.launches == 0 || std::ranges::count(process.sources, source) != 0;
    });
  };
  std::vector<std::string> parts = {"the inside of kernels (use compute-sanitizer)", "host reads (AddressSanitizer)"};
  parts.emplace_back(all_have("tensors") && !report.processes.empty() &&
                             std::ranges::any_of(report.processes, &ProcessSummary::launches)
                         ? "races inside graphs"
                         : "races inside graphs, or in a pool that is not seen");
  if (!all_have("markers")) {
    parts.emplace_back("the sources of queued uploads");
  } else if (std::ranges::count(report.remarks, Remark::Type::kUncheckedUploads, &Remark::type) != 0) {
    parts.emplace_back("the sources of large queued uploads");
  }
  parts.emplace_back("numerics (your tests)");
  return Format("Not checked: {}.", Join(parts, ", "));
}

GateOutcome WordOutcome(const Verdict& verdict) {
  if (verdict.fail_on.empty() && !verdict.failed) return {};
  const auto failing = static_cast<uint64_t>(std::ranges::count_if(verdict.rulings, &Ruling::fails));
  const std::string rule = "fail-on " + Join(verdict.fail_on, ",");
  const char* finding = verdict.baseline_file.empty() ? "finding" : "new finding";
  std::vector<std::string> causes;
  if (failing != 0) causes.push_back(Format("{} matched {}", Count(failing, finding), rule));
  if (verdict.unproven) causes.push_back("an incomplete trace cannot pass " + rule);
  if (verdict.unchecked_fails) causes.emplace_back("a no-sync range was never checked");
  if (verdict.unused_fails) causes.push_back(Count(verdict.unused.size(), "unused suppression"));
  if (verdict.failed) return {"failed: ", Join(causes, "; ")};
  if (failing != 0) return {"", causes.front() + "; each test has its own verdict"};
  return {"passed: ", Format("no {} matched {}", finding, rule)};
}

}  // namespace culprit
