// Live memory by line, as tables.
#include <span>

#include "collector/report/text.h"
#include "viewer/render/memory.h"
#include "viewer/render/text/run_text.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

void WriteMoment(Page& page, const std::string& heading, const MemoryMoment& moment, size_t most, bool tensors) {
  const std::string_view blocks = tensors ? "tensor" : "block";
  const std::string pool =
      moment.reserved_bytes == 0
          ? ""
          : Format("; {}s {}, and {} more cached", blocks, Bytes(moment.block_bytes),
                   Bytes(moment.reserved_bytes - std::min(moment.reserved_bytes, moment.block_bytes)));
  page.Gap();
  page.Paragraph("", Format("{} ({} in): {} live{}", heading, Duration(moment.time_ns), Bytes(moment.bytes), pool),
                 Tone::kStrong);
  uint64_t rest = moment.bytes;
  for (const MemoryLine& line : std::span(moment.lines).first(std::min(most, moment.lines.size()))) {
    rest -= line.amount.bytes;
    const std::string source = line.site.source.empty() ? "" : ": " + Trim(line.site.source);
    page.Row(Tone::kAccent,
             Format("{:>10} {:>3.0f}%  {:<17}", Bytes(line.amount.bytes),
                    100 * static_cast<double>(line.amount.bytes) / static_cast<double>(moment.bytes),
                    Count(line.amount.count, line.as == HeldAs::kBlock ? blocks : "allocation")),
             line.as == HeldAs::kUnseenPool ? "installed code's pools and caches, whose users are not seen"
                                            : Place(line.site) + source);
  }
  if (moment.lines.size() > most)
    page.Row(Tone::kFaint, Format("{:>10}       ", Bytes(rest)),
             Count(moment.lines.size() - most, "more line") + " (--top)");
}

}  // namespace

void WriteMemoryText(const std::vector<ProcessMemory>& processes, const MemoryView& view, Page& page) {
  bool any = false;
  for (const ProcessMemory& process : processes) {
    const ProcessSummary& summary = process.report.processes.front();
    const bool tensors = std::ranges::count(summary.sources, "tensors") != 0;
    for (const GpuMemory& gpu : process.gpus) {
      any = true;
      const std::string whose = Format("{}, GPU {}", NameProcesses(process.report, {0}), gpu.ordinal);
      if (view.peak) WriteMoment(page, whose + ", at the peak", gpu.peak, view.lines, tensors);
      if (view.last)
        WriteMoment(page, whose + (summary.ending == Ending::kRunning ? ", now" : ", at the end of its work"), gpu.last,
                    view.lines, tensors);
    }
    page.Gap();
    for (const Caveat& caveat : process.report.caveats) {
      page.Labelled(
          Tone::kWarning, "incomplete: ",
          caveat.type != Caveat::Type::kRotated
              ? caveat.text
              : "the oldest calls were dropped to stay within --max-size, so an earlier peak may have been higher");
    }
    for (const std::string& remark : Texts(process.report.remarks)) WriteEntry(page, "remark", remark);
  }
  if (!any) page.Paragraph("", "no device memory was allocated");
}

}  // namespace culprit
