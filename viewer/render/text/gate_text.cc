#include "viewer/render/text/gate_text.h"

#include <algorithm>

#include "collector/report/wording.h"
#include "viewer/render/text/finding_text.h"
#include "viewer/render/text/run_text.h"
#include "viewer/wording/phrases.h"

namespace culprit {

void WriteRules(Page& page, const Verdict& verdict, bool verbose) {
  WriteEntry(page, "settings", NearbyPath(verdict.settings_file));
  std::vector<std::string> gone;
  for (const Finding& finding : verdict.gone) {
    if (finding.severity != Severity::kNote)
      gone.push_back(Format("{} at {}", Name(finding.kind), Place(finding.site)));
  }
  std::string baseline = NearbyPath(verdict.baseline_file);
  if (!gone.empty()) {
    baseline += Format("; no longer found: {}; --write-baseline keeps fixed findings from coming back",
                       Sample(gone, verbose ? SIZE_MAX : 3));
  }
  WriteEntry(page, "baseline", baseline);

  page.Gap();
  for (const UnusedSuppression& unused : verdict.unused) {
    page.Labelled(Tone::kWarning,
                  "unused suppression: ", Format("{}:{} ({})", NearbyPath(unused.file), unused.line, unused.reason));
  }
  for (const std::string& range : verdict.unchecked_ranges) {
    page.Labelled(Tone::kWarning,
                  "never checked: ", Format("the no-sync range \"{}\" had no CUDA call after its warm-up", range));
  }
  if (!verbose) return;
  for (const auto& [finding, reason] : verdict.suppressed) {
    page.Labelled(Tone::kFaint,
                  "suppressed: ", Format("{}{} ({})", Heading(finding), CallAt(finding.api, "", finding.site), reason));
  }
}

void WriteOutcome(Page& page, const Verdict& verdict) {
  if (verdict.fail_on.empty() && !verdict.failed) return;
  const auto failing = static_cast<uint64_t>(std::ranges::count_if(verdict.rulings, &Ruling::fails));
  const std::string rule = "fail-on " + Join(verdict.fail_on, ",");
  const char* finding = verdict.baseline_file.empty() ? "finding" : "new finding";
  std::vector<std::string> causes;
  if (failing != 0) causes.push_back(Format("{} matched {}", Count(failing, finding), rule));
  if (verdict.unproven) causes.push_back("an incomplete trace cannot pass " + rule);
  if (verdict.unchecked_fails) causes.emplace_back("a no-sync range was never checked");
  if (verdict.unused_fails) causes.push_back(Count(verdict.unused.size(), "unused suppression"));
  page.Gap();
  if (verdict.failed) {
    page.Labelled(Tone::kError, "failed: ", Join(causes, "; "));
  } else if (failing != 0) {
    page.Paragraph("", Format("{} matched {}; each test has its own verdict", Count(failing, finding), rule));
  } else {
    page.Labelled(Tone::kGood, "passed: ", Format("no {} matched {}", finding, rule));
  }
}

}  // namespace culprit
