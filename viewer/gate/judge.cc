#include "viewer/gate/judge.h"

#include <utility>

namespace culprit {

Verdict Judge(Report report, const FailOn& fail_on) {
  Verdict verdict{std::move(report)};
  verdict.fail_on = fail_on.words();
  verdict.failed = verdict.unproven = !fail_on.empty() && !verdict.report.complete;
  for (const Finding& finding : verdict.report.findings) {
    verdict.rulings.push_back({fail_on.Matches(finding)});
    verdict.failed = verdict.failed || verdict.rulings.back().fails;
  }
  return verdict;
}

}  // namespace culprit
