#include "collector/analysis/summary.h"

#include <algorithm>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

void AddEnding(const Definitions& definitions, const pb::Notes& notes, bool running, ProcessSummary& process) {
  // The parent's word counts for more: a process can still crash after its exit handlers have begun.
  const pb::Ended* ended = notes.has_ended() ? &notes.ended() : definitions.ended ? &*definitions.ended : nullptr;
  if (running && !notes.has_ended()) {
    process.ending = Ending::kRunning;
  } else if (ended != nullptr) {
    process.ending = ended->signal() != 0 ? Ending::kSignalled : Ending::kExited;
    process.status = ended->signal() != 0 ? ended->signal() : ended->status();
  }
}

std::string CuptiCaveat(const pb::Sources& sources) {
  const std::string detail = sources.cupti_detail().empty() ? "" : Format(" ({})", sources.cupti_detail());
  constexpr std::string_view kBlind = "static runtimes, closed libraries and driver calls were not seen";
  switch (sources.cupti()) {
    case pb::CUPTI_STATE_MISSING:
      if (sources.cupti_detail() == protocol::kCuptiOff) return Format("CUPTI was switched off, so {}", kBlind);
      return Format("CUPTI could not be used{}, so {}; culprit doctor says how to mend that", detail, kBlind);
    case pb::CUPTI_STATE_TAKEN:
      return Format("another tool has CUPTI{}, so {}", detail, kBlind);
    case pb::CUPTI_STATE_DETACHED:
      return Format("CUPTI was detached{}; from then on {}", detail, kBlind);
    case pb::CUPTI_STATE_LATE:
      return "CUDA had started before culprit could attach, so the first calls are missing";
    default:
      return {};
  }
}

void AddSources(const Definitions& definitions, Report& report) {
  const pb::Sources& sources = definitions.sources;
  ProcessSummary& process = report.processes.front();
  const bool cupti = sources.cupti() == pb::CUPTI_STATE_LIVE || sources.cupti() == pb::CUPTI_STATE_LATE;
  process.sources.emplace_back("interposition");
  if (cupti) process.sources.emplace_back("cupti");
  if (cupti && sources.marker_interval() != 0 && !sources.has_marker_failure()) process.sources.emplace_back("markers");
  if (definitions.interpreter && definitions.interpreter->supported()) process.sources.emplace_back("python");

  if (std::string caveat = CuptiCaveat(sources); !caveat.empty()) report.caveats.push_back(std::move(caveat));
  constexpr std::string_view kWithoutMarkers =
      "so waits cannot be proven, and a fault's suspects are all the work since the last sync";
  if (sources.has_marker_failure()) {
    report.remarks.push_back(
        Format("progress markers did not work ({}), {}", sources.marker_failure(), kWithoutMarkers));
  } else if (cupti && sources.marker_interval() == 0) {
    report.remarks.push_back(Format("progress markers were switched off, {}", kWithoutMarkers));
  }
  if (sources.gpu_times()) process.sources.emplace_back("gpu-times");
  if (sources.has_gpu_times() && !sources.gpu_times()) report.remarks.emplace_back("CUPTI refused to record GPU times");
  if (definitions.interpreter && !definitions.interpreter->supported()) {
    report.remarks.push_back(Format("culprit cannot read the frames of Python {}, so its sites are native ones",
                                    definitions.interpreter->version()));
  }

  if (const uint32_t version = sources.driver_version()) process.driver_version = CudaVersion(version);
  process.runtime_version = sources.toolkit_version();
  for (const auto& [id, context] : definitions.contexts) {
    const pb::Device& device = context.device();
    if (std::ranges::find(process.gpus, device.ordinal(), &Gpu::ordinal) != process.gpus.end()) continue;
    process.gpus.push_back({device.ordinal(), device.name(), device.capability(), device.memory_bytes()});
  }
}

}  // namespace

Report Summarize(const Scene& scene, const ProcessReader& reader, const pb::Notes& notes, bool running) {
  const pb::Process& recorded = scene.definitions.process;
  Report report;
  ProcessSummary& process = report.processes.emplace_back();
  process.host = recorded.host();
  process.pid = recorded.pid();
  if (recorded.has_rank()) process.rank = recorded.rank();
  process.command.assign(recorded.command().begin(), recorded.command().end());
  process.directory = recorded.directory();
  process.calls = reader.calls();
  process.launches = scene.state.launches();
  AddEnding(scene.definitions, notes, running, process);
  AddSources(scene.definitions, report);

  for (const Call* call : process.ending == Ending::kExited && notes.hang_timeout_ns() == 0 ? std::vector<const Call*>()
                                                                                            : reader.OpenCalls()) {
    OpenCall& open =
        process.open_calls.emplace_back(OpenCall{call->tid, call->api->name(), KernelName(scene, call->fields.kernel()),
                                                 scene.sites.Of(*call).frame, call->number});
    if (notes.watch().time_ns() > call->entered) open.for_ns = notes.watch().time_ns() - call->entered;
  }

  const std::string who = recorded.has_pid() ? Format("process {}", process.pid) : reader.folder().filename().string();
  const Losses losses = reader.ReadLosses();
  process.lost_records = losses.records;
  if (losses.records != 0) {
    report.caveats.push_back(Format("{} lost {}{}", who, Count(losses.records, "record"),
                                    losses.error != 0 ? ": " + SystemError(losses.error) : ""));
  }
  for (const std::string& damage : reader.damage())
    report.caveats.push_back(Format("the trace of {} is damaged: {}", who, damage));
  report.complete = report.caveats.empty();
  return report;
}

void AddSizeLimitCaveats(const ProcessReader& reader, Report& report) {
  report.processes.front().rotated = reader.rotated();
  if (reader.rotated()) {
    report.caveats.emplace_back(
        "the oldest calls were dropped to stay within --max-size, so only the report that culprit run printed covers "
        "the whole run");
  }
  if (reader.ReadLosses().dropped_after_fault != 0) {
    report.caveats.emplace_back(
        "the trace reached --max-size after a device fault, and the calls after that were dropped");
  }
  report.complete = report.caveats.empty();
}

}  // namespace culprit
