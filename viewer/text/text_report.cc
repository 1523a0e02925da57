// The text report: the verdict, the findings with the first one to fix on top, then the run in a few lines.
#include <algorithm>

#include "collector/report/wording.h"
#include "viewer/format/format.h"
#include "viewer/text/finding_text.h"
#include "viewer/text/phrases.h"
#include "viewer/text/run_text.h"

namespace culprit {
namespace {

// More than this in full would push the first one out of a terminal's sight.
constexpr size_t kFindingsInFull = 10;

void WriteHeadline(Page& page, const Report& report) {
  const std::string tally = Tally(report.findings);
  const auto running = [](const ProcessSummary& process) { return process.ending == Ending::kRunning; };
  const std::string so_far = std::ranges::any_of(report.processes, running) ? " so far" : "";
  const auto loud =
      std::ranges::count_if(report.findings, [](const Finding& f) { return f.severity != Severity::kNote; });
  if (loud != 0) {
    page.Paragraph("culprit: ", tally + so_far + (loud > 1 ? ". Fix this one first:" : ""), Tone::kStrong);
  } else if (!report.complete) {
    page.Labelled(Tone::kStrong, "culprit: ", "this trace cannot vouch for the run", Tone::kWarning);
  } else {
    page.Labelled(Tone::kStrong, "culprit: ", "no errors or warnings" + so_far, Tone::kGood);
    page.Paragraph("",
                   "Not checked: the inside of kernels (compute-sanitizer does), host reads (AddressSanitizer), "
                   "numerics (your tests).");
  }
}

void WriteFindings(Page& page, const Verdict& verdict, const Presentation& presentation) {
  size_t shown = 0;
  size_t notes = 0;
  for (size_t i = 0; i < verdict.report.findings.size(); ++i) {
    const Finding& finding = verdict.report.findings[i];
    const bool fails = verdict.rulings[i].fails;
    if (finding.severity == Severity::kNote && !presentation.notes && !fails) {
      ++notes;
    } else if (shown++ < kFindingsInFull || presentation.verbose) {
      page.Gap();
      WriteFinding(page, verdict.report, finding, presentation.verbose);
    } else {
      if (shown == kFindingsInFull + 1) page.Gap();
      WriteFindingRow(page, finding);
    }
  }
  std::vector<std::string> folded;
  if (shown > kFindingsInFull && !presentation.verbose) {
    folded.push_back(Format("{} shortened (--verbose)", Count(shown - kFindingsInFull, "finding")));
  }
  if (notes != 0) folded.push_back(Format("{} not shown (--notes)", Count(notes, "note")));
  page.Gap();
  if (!folded.empty()) page.Paragraph("", Join(folded, "; "), Tone::kFaint);
}

void WriteGate(Page& page, const Verdict& verdict) {
  if (verdict.fail_on.empty()) return;
  const auto failing = static_cast<uint64_t>(std::ranges::count_if(verdict.rulings, &Ruling::fails));
  const std::string rule = Join(verdict.fail_on, ",");
  page.Gap();
  if (failing != 0) {
    page.Labelled(Tone::kError, "failed: ", Format("{} matched fail-on {}", Count(failing, "finding"), rule));
  } else if (verdict.unproven) {
    page.Labelled(Tone::kError, "failed: ", Format("an incomplete trace cannot pass fail-on {}", rule));
  } else {
    page.Labelled(Tone::kGood, "passed: ", Format("nothing matched fail-on {}", rule));
  }
}

class TextRenderer final : public Renderer {
 public:
  void Write(const Verdict& verdict, const Presentation& presentation, std::ostream& out) override {
    const Report& report = verdict.report;
    Page page(out, presentation.screen);
    WriteHeadline(page, report);
    WriteFindings(page, verdict, presentation);
    WriteOpenCalls(page, report, presentation.verbose);
    page.Gap();
    for (const std::string& caveat : report.caveats) page.Labelled(Tone::kWarning, "incomplete: ", caveat);
    page.Gap();
    WriteRunSummary(page, report, presentation.verbose);
    WriteGate(page, verdict);
  }
};

}  // namespace

std::unique_ptr<Renderer> MakeTextRenderer() { return std::make_unique<TextRenderer>(); }

}  // namespace culprit
