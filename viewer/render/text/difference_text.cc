#include "collector/report/text.h"
#include "viewer/render/difference.h"
#include "viewer/render/text/finding_text.h"
#include "viewer/render/text/gate_text.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

std::string TimeChange(uint64_t before, uint64_t after) {
  if (before == after) return Duration(after) + ", as before";
  return Format("{} -> {} ({}{})", Duration(before), Duration(after), after > before ? "+" : "-",
                Duration(after > before ? after - before : before - after));
}

std::string Changes(const Finding& before, const Finding& after) {
  std::vector<std::string> parts;
  if (before.severity != after.severity)
    parts.push_back(Format("{} -> {}", Name(before.severity), Name(after.severity)));
  if (before.count != after.count) parts.push_back(Format("count {} -> {}", before.count, after.count));
  if (before.bytes != after.bytes) parts.push_back(Format("{} -> {}", Bytes(before.bytes), Bytes(after.bytes)));
  if (before.waited_ns && after.waited_ns) parts.push_back(TimeChange(*before.waited_ns, *after.waited_ns));
  return parts.empty() ? "unchanged" : Join(parts, ", ");
}

std::string Size(const Finding& finding) {
  if (finding.waited_ns) return Format("{}, {}", Times(finding.count), Duration(*finding.waited_ns));
  return finding.bytes != 0 ? Format("{}, {}", Times(finding.count), Bytes(finding.bytes)) : Times(finding.count);
}

void WriteSection(Page& page, std::string_view title, bool empty) {
  page.Gap();
  if (!empty) page.Paragraph("", title, Tone::kStrong);
}

}  // namespace

void WriteDifferenceText(const Difference& difference, Page& page) {
  const Verdict& verdict = difference.after;
  page.Paragraph("culprit: ",
                 Format("{} new, {} fixed, {} remaining", difference.added.size(), difference.fixed.size(),
                        difference.remaining.size()),
                 Tone::kStrong);
  page.Paragraph("time lost in hidden syncs: ", TimeChange(difference.waited_before_ns, difference.waited_after_ns));

  WriteSection(page, "new", difference.added.empty());
  for (const size_t index : difference.added) {
    const Finding& finding = verdict.report.findings[index];
    WriteFinding(page, verdict.report, finding, false);
    if (const auto& before = verdict.rulings[index].before) page.Paragraph("   worse: ", Changes(*before, finding));
    WriteNewCallers(page, verdict.rulings[index], false);
    page.Gap();
  }
  WriteSection(page, "fixed", difference.fixed.empty());
  for (const Finding& finding : difference.fixed) {
    page.Labelled(Tone::kGood, Heading(finding),
                  Format("{}: was {}", CallAt(finding.api, "", finding.site), Size(finding)));
  }
  WriteSection(page, "remaining", difference.remaining.empty());
  for (const size_t index : difference.remaining) {
    const Finding& finding = verdict.report.findings[index];
    page.Paragraph(Heading(finding), Format("{}: {}", CallAt(finding.api, "", finding.site),
                                            Changes(verdict.rulings[index].before.value_or(finding), finding)));
  }
  page.Gap();
  for (const std::string& caveat : difference.caveats) page.Labelled(Tone::kWarning, "incomplete: ", caveat);
  WriteOutcome(page, verdict);
}

}  // namespace culprit
