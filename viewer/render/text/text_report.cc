// The text report: the verdict, the findings with the first one to fix on top, then the run in a few lines.
#include <algorithm>

#include "collector/report/text.h"
#include "viewer/render/renderer.h"
#include "viewer/render/text/finding_text.h"
#include "viewer/render/text/gate_text.h"
#include "viewer/render/text/run_text.h"
#include "viewer/wording/headline.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

// More than this in full would push the first one out of a terminal's sight.
constexpr size_t kFindingsInFull = 10;

struct Selection {
  std::vector<const Finding*> shown;  // those that fail the job first
  std::vector<const Finding*> known;
  size_t folded_notes = 0;
  size_t folded_waits = 0;
};

Selection Select(const Verdict& verdict, bool notes, bool verbose) {
  Selection selection;
  // Whoever has a crash to fix is not yet tuning, and a short run makes each wait look large.
  constexpr uint64_t kSmallWaitNs = 1'000'000'000;
  const bool crashed = !verbose && !notes && std::ranges::any_of(verdict.report.findings, &Finding::fatal);
  for (const bool failing : {true, false}) {
    for (size_t i = 0; i < verdict.rulings.size(); ++i) {
      const Finding& finding = verdict.report.findings[i];
      if (verdict.rulings[i].fails != failing) continue;
      if (finding.severity == Severity::kNote && !notes && !failing) {
        ++selection.folded_notes;
      } else if (crashed && !failing && !verdict.rulings[i].known && finding.CostsTime() &&
                 finding.waited_ns < kSmallWaitNs) {
        ++selection.folded_waits;
      } else {
        // What ended the program is never folded away.
        (verdict.rulings[i].known && !finding.fatal ? selection.known : selection.shown).push_back(&finding);
      }
    }
  }
  std::ranges::stable_partition(selection.shown, &Finding::fatal);
  return selection;
}

void WriteHeadline(Page& page, const Verdict& verdict, const Selection& selection) {
  const Headline headline = WordHeadline(verdict);
  if (headline.counts_findings) {
    page.Paragraph("culprit: ", headline.text + (selection.shown.size() > 1 ? ". Fix this one first:" : ""),
                   Tone::kStrong);
    return;
  }
  page.Labelled(Tone::kStrong, "culprit: ", headline.text, headline.tone);
  if (verdict.report.complete()) page.Paragraph("", WordNotChecked(verdict.report));
}

void WriteFindings(Page& page, const Verdict& verdict, const Selection& selection, bool verbose) {
  const size_t in_full = std::min(selection.shown.size(), verbose ? SIZE_MAX : kFindingsInFull);
  for (size_t i = 0; i < selection.shown.size(); ++i) {
    if (i <= in_full) page.Gap();
    if (i < in_full) {
      WriteFinding(page, verdict.report, *selection.shown[i], verbose);
      WriteNewCallers(page, verdict.rulings[static_cast<size_t>(selection.shown[i] - verdict.report.findings.data())],
                      verbose);
    } else {
      WriteFindingRow(page, *selection.shown[i]);
    }
  }
  page.Gap();
  if (verbose && !selection.known.empty()) {
    page.Paragraph("", "in the baseline:", Tone::kStrong);
    for (const Finding* finding : selection.known) WriteFindingRow(page, *finding);
    page.Gap();
  }

  std::vector<std::string> folded;
  if (in_full < selection.shown.size()) folded.push_back(Format("{} shortened", selection.shown.size() - in_full));
  if (selection.folded_waits != 0) folded.push_back(Count(selection.folded_waits, "small wait"));
  if (!verbose && !selection.known.empty()) folded.push_back(Format("{} in the baseline", selection.known.size()));
  if (!verbose && !verdict.suppressed.empty()) folded.push_back(Format("{} suppressed", verdict.suppressed.size()));
  if (!folded.empty()) folded = {Join(folded, ", ") + " (--verbose)"};
  if (selection.folded_notes != 0) folded.push_back(Count(selection.folded_notes, "note") + " (--notes)");
  if (!folded.empty()) page.Paragraph("not shown: ", Join(folded, "; "), Tone::kFaint);
}

class TextRenderer final : public Renderer {
 public:
  void Write(const Verdict& verdict, const Presentation& presentation, std::ostream& out) override {
    const Report& report = verdict.report;
    Page page(out, presentation.screen);
    if (verdict.excused) {
      page.Labelled(Tone::kStrong, "culprit: ", "this test made no CUDA call; its suite is judged as a whole");
      return;
    }
    const Selection selection = Select(verdict, presentation.notes, presentation.verbose);
    WriteHeadline(page, verdict, selection);
    WriteFindings(page, verdict, selection, presentation.verbose);
    WriteOpenCalls(page, report, presentation.verbose);
    WriteLastLines(page, report, presentation.verbose);
    page.Gap();
    for (const std::string& caveat : Texts(report.caveats)) page.Labelled(Tone::kWarning, "incomplete: ", caveat);
    page.Gap();
    WriteRunSummary(page, report, presentation.verbose);
    WriteRules(page, verdict, presentation.verbose);
    WriteOutcome(page, verdict);
  }
};

}  // namespace

std::unique_ptr<Renderer> MakeTextRenderer() { return std::make_unique<TextRenderer>(); }

}  // namespace culprit
