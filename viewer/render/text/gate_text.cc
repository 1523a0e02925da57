#include "viewer/render/text/gate_text.h"

#include <algorithm>

#include "collector/report/text.h"
#include "viewer/render/text/finding_text.h"
#include "viewer/render/text/run_text.h"
#include "viewer/wording/headline.h"
#include "viewer/wording/phrases.h"

namespace culprit {

void WriteNewCallers(Page& page, const Ruling& ruling, bool verbose) {
  constexpr size_t kShown = 3;
  const size_t most = verbose ? SIZE_MAX : kShown;
  for (size_t i = 0; i < std::min(most, ruling.new_callers.size()); ++i) {
    const CallerChain& chain = ruling.new_callers[i];
    std::vector<std::string> places(chain.places.size());
    std::ranges::transform(chain.places, places.begin(), NearbyPath);
    const std::string callers =
        chain.functions.empty() ? "none, as the outermost function" : Join(chain.functions, " <- ");
    page.Labelled(Tone::kWarning, "   new caller: ", callers + (places.empty() ? "" : ", at " + Sample(places, most)));
  }
  if (ruling.new_callers.size() > most) {
    page.Paragraph("   ", Format("and {} more new callers (--verbose)", ruling.new_callers.size() - most),
                   Tone::kFaint);
  }
}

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
  const GateOutcome outcome = WordOutcome(verdict);
  if (outcome.cause.empty()) return;
  page.Gap();
  page.Labelled(verdict.failed ? Tone::kError : Tone::kGood, outcome.label, outcome.cause);
}

}  // namespace culprit
