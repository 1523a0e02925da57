#include "collector/checks/dumped_fault.h"

#include <algorithm>

#include "collector/checks/describe.h"
#include "collector/checks/line_up.h"
#include "collector/report/wording.h"
#include "collector/symbols/elf_file.h"

namespace culprit {

bool HasDumpedShape(const Work& work, const DumpedFault& dump) {
  return (!dump.grid_shape || std::ranges::equal(std::span(work.shape).first(3), *dump.grid_shape)) &&
         (!dump.block_shape || std::ranges::equal(std::span(work.shape).subspan(3, 3), *dump.block_shape));
}

Finding DescribeDumpedFault(const Scene& scene, const DumpedFault& dump, const Outcome& outcome) {
  // A warp that is still alive halts the GPU. One that has gone lets its kernel finish, and later ones too.
  const bool halted = dump.grid_shape.has_value();
  LineUp line_up;
  for (const auto& [id, stream] : scene.state.streams().all()) {
    Frontier frontier{&stream};
    stream.work.ForEach(halted ? stream.done : 0, UINT64_MAX,
                        [&](const Work& work) { frontier.running.push_back(&work); });
    if (stream.kind != pb::STREAM_KIND_CAPTURE) line_up.Add(scene, frontier, nullptr);
  }
  line_up.streams.clear();
  std::erase_if(line_up.suspects, [&](const Suspect& suspect) {
    const Work& work = suspect.work;
    if (work.call.op() == pb::OP_GRAPH_LAUNCH) return false;
    const bool other_name =
        work.kernel != 0 && !dump.kernel.empty() && scene.definitions.Kernel(work.kernel).name() != dump.kernel;
    return work.call.op() == pb::OP_COPY || work.call.op() == pb::OP_MEMSET || other_name ||
           !HasDumpedShape(work, dump);
  });
  std::ranges::sort(line_up.suspects, std::greater(), [](const Suspect& suspect) {
    return std::tuple(suspect.work.kernel != 0, suspect.pointers.suspicion, suspect.Enqueued().call.number);
  });

  DeviceSite where = dump.where;
  scene.sites.AddSource(where.site);
  Finding finding{Kind::kDeviceFault, Severity::kError};
  if (line_up.suspects.empty()) {
    finding.site = where.site;
    finding.site_key = Place(finding.site);
    finding.evidence.emplace_back("the trace does not show its launch");
  } else {
    finding = line_up.Accuse(scene, Kind::kDeviceFault);
  }
  if (!dump.kernel.empty()) finding.kernel = Demangle(dump.kernel);
  finding.message = Format("{} faulted{}{}", finding.kernel.empty() ? "a kernel" : ShortName(finding.kernel),
                           dump.exception.empty() ? "" : ": ", dump.exception);
  if (line_up.suspects.size() > 1) {
    finding.evidence.push_back(Format("{} recent launches fit the dump", line_up.suspects.size()));
  }
  finding.evidence.emplace_back("no call reported the fault; the driver wrote a GPU dump and ended the process");
  finding.exact = halted && outcome.complete && line_up.suspects.size() == 1;
  finding.device_site = where;
  finding.advice = dump.where.site.line != 0 ? "check the indices and pointers at that device line"
                                             : "build the kernel with -lineinfo to see its line";
  finding.fatal = true;
  return finding;
}

}  // namespace culprit
