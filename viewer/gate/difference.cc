#include "viewer/gate/difference.h"

#include <algorithm>
#include <utility>

namespace culprit {
namespace {

uint64_t TimeLost(const std::vector<Finding>& findings) {
  uint64_t total = 0;
  for (const Finding& finding : findings) {
    if (finding.kind == Kind::kHiddenSync) total += finding.waited_ns.value_or(0);
  }
  return total;
}

// A leak is only a note in a process that was cut short, which does not mean that it was mended.
bool MayBeMasked(const Finding& finding, const Report& report) {
  return finding.kind == Kind::kLeak && (!report.complete() || std::ranges::any_of(report.findings, &Finding::fatal) ||
                                         std::ranges::any_of(finding.processes, [&](size_t index) {
                                           return report.processes[index].ending != Ending::kExited;
                                         }));
}

}  // namespace

Difference Compare(Report before, Report after, const Settings& settings, Severity least) {
  Difference difference;
  for (const std::string& caveat : Texts(before.caveats)) difference.caveats.push_back("before: " + caveat);
  for (const std::string& caveat : Texts(after.caveats)) difference.caveats.push_back("after: " + caveat);

  if (std::ranges::any_of(after.findings, &Finding::fatal)) {
    difference.caveats.emplace_back("after: a process failed, and may not have reached what seems fixed");
  }

  Rules rules{settings};
  rules.baseline = Judge(std::move(before), rules).report.findings;
  const Verdict& verdict = difference.after = Judge(std::move(after), rules);
  difference.waited_before_ns = TimeLost(rules.baseline);
  difference.waited_after_ns = TimeLost(verdict.report.findings);

  for (const Finding& finding : verdict.gone) {
    if (finding.severity >= least) difference.fixed.push_back(finding);
  }
  for (size_t i = 0; i < verdict.rulings.size(); ++i) {
    const Finding& finding = verdict.report.findings[i];
    const Ruling& ruling = verdict.rulings[i];
    if (finding.severity >= least || ruling.fails) {
      (ruling.known ? difference.remaining : difference.added).push_back(i);
    } else if (ruling.before && ruling.before->severity >= least) {
      if (MayBeMasked(finding, verdict.report)) {
        difference.remaining.push_back(i);
      } else {
        difference.fixed.push_back(*ruling.before);
      }
    }
  }
  return difference;
}

}  // namespace culprit
