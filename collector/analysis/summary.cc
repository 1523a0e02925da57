#include "collector/analysis/summary.h"

#include <algorithm>

#include "collector/evidence/blame.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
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

std::optional<Caveat::Type> CuptiCaveat(const pb::Sources& sources) {
  switch (sources.cupti()) {
    case pb::CUPTI_STATE_MISSING:
      return sources.cupti_detail() == protocol::kCuptiOff ? Caveat::Type::kCuptiOff : Caveat::Type::kCuptiMissing;
    case pb::CUPTI_STATE_TAKEN:
      return Caveat::Type::kCuptiTaken;
    case pb::CUPTI_STATE_DETACHED:
      return Caveat::Type::kCuptiDetached;
    case pb::CUPTI_STATE_LATE:
      return Caveat::Type::kCuptiLate;
    case pb::CUPTI_STATE_OLD:
      return Caveat::Type::kCuptiOld;
    default:
      return std::nullopt;
  }
}

void AddSources(const Definitions& definitions, Report& report) {
  const pb::Sources& sources = definitions.sources;
  ProcessSummary& process = report.processes.front();
  const bool cupti = sources.cupti() == pb::CUPTI_STATE_LIVE || sources.cupti() == pb::CUPTI_STATE_LATE ||
                     sources.cupti() == pb::CUPTI_STATE_OLD;
  process.sources.emplace_back("interposition");
  if (cupti) process.sources.emplace_back("cupti");
  if (cupti && sources.marker_interval() != 0 && !sources.has_marker_failure()) process.sources.emplace_back("markers");
  if (sources.progress_words() && !sources.has_words_withdrawn()) process.sources.emplace_back("progress-words");
  if (sources.hears_fault_report()) process.sources.emplace_back("fault-report");
  if (sources.tensors() == pb::TENSORS_RECORDED) process.sources.emplace_back("tensors");
  if (sources.tensors() == pb::TENSORS_OFF) report.remarks.push_back({Remark::Type::kTensorsOff});
  if (sources.tensors() == pb::TENSORS_NOT_UNDERSTOOD) report.remarks.push_back({Remark::Type::kTensorsNotUnderstood});
  if (sources.unchecked_uploads()) report.remarks.push_back({Remark::Type::kUncheckedUploads});
  if (definitions.interpreter && definitions.interpreter->supported()) process.sources.emplace_back("python");

  if (const auto type = CuptiCaveat(sources)) report.caveats.push_back({*type, "", sources.cupti_detail()});
  if (sources.has_words_withdrawn())
    report.caveats.push_back({Caveat::Type::kWordsWithdrawn, "", sources.words_withdrawn()});
  if (sources.has_marker_failure()) {
    report.remarks.push_back({Remark::Type::kMarkersFailed, sources.marker_failure()});
  } else if (cupti && sources.marker_interval() == 0) {
    report.remarks.push_back({Remark::Type::kMarkersOff});
  }
  if (sources.gpu_times()) process.sources.emplace_back("gpu-times");
  if (sources.has_gpu_times() && !sources.gpu_times()) report.remarks.push_back({Remark::Type::kGpuTimesRefused});
  if (definitions.interpreter && !definitions.interpreter->supported()) {
    report.remarks.push_back({Remark::Type::kUnreadablePython, definitions.interpreter->version()});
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

Report Summarize(const ProcessModel& model, const ProcessReader& reader, const pb::Notes& notes, bool running) {
  const pb::Process& recorded = model.definitions.process;
  Report report;
  ProcessSummary& process = report.processes.emplace_back();
  process.host = recorded.host();
  process.pid = recorded.pid();
  process.parent_pid = recorded.parent_pid();
  if (recorded.has_rank()) process.rank = recorded.rank();
  process.command.assign(recorded.command().begin(), recorded.command().end());
  process.directory = recorded.directory();
  process.start_ticks = recorded.start_ticks();
  process.cuda_starter_pid = recorded.cuda_starter_pid();
  process.cuda_starter_ticks = recorded.cuda_starter_ticks();
  if (model.definitions.sources.has_start()) {
    const pb::Start& start = model.definitions.sources.start();
    process.cuda_start =
        Relate(model, Role::kStartedCuda, {&model.definitions.Api(start.api()), {start.stack(), start.python_stack()}});
  }
  process.calls = reader.calls();
  process.elsewhere = recorded.has_pid() && recorded.host() != protocol::HostName();
  process.launches = model.state.launches();
  AddEnding(model.definitions, notes, running, process);
  AddSources(model.definitions, report);
  if (model.state.blocks_disagree()) report.remarks.push_back({Remark::Type::kBlocksDisagree});

  for (const Call* call : process.ending == Ending::kExited && notes.hang_timeout_ns() == 0 ? std::vector<const Call*>()
                                                                                            : reader.OpenCalls()) {
    OpenCall& open =
        process.open_calls.emplace_back(OpenCall{call->tid, call->api->name(), KernelName(model, call->fields.kernel()),
                                                 model.sites.Of(*call).frame, call->number});
    if (notes.watch().time_ns() > call->entered) open.for_ns = notes.watch().time_ns() - call->entered;
  }

  const std::string who = recorded.has_pid() ? Format("process {}", process.pid) : reader.folder().filename().string();
  const Losses losses = reader.ReadLosses();
  process.lost_records = losses.records;
  if (losses.records != 0) {
    report.caveats.push_back(
        {Caveat::Type::kLostRecords, who, losses.error != 0 ? SystemError(losses.error) : "", losses.records});
  }
  for (const std::string& damage : reader.damage()) report.caveats.push_back({Caveat::Type::kDamaged, who, damage});
  return report;
}

void AddSizeLimitCaveats(const ProcessReader& reader, Report& report) {
  report.processes.front().rotated = reader.rotated();
  if (reader.overtaken())
    report.caveats.push_back({Caveat::Type::kFellBehind, Format("process {}", report.processes.front().pid)});
  if (reader.rotated()) report.caveats.push_back({Caveat::Type::kRotated});
  if (reader.ReadLosses().dropped_after_fault != 0) report.caveats.push_back({Caveat::Type::kDroppedAfterFault});
}

void AddLimitsReached(const ProcessReader& reader, const AnalysisOptions& options, Report& report) {
  const auto reached = [&](pb::Limit limit) { return reader.definitions().Reached(limit); };
  const auto blind = [&](Caveat::Type type, Kind kind) { report.caveats.push_back({.type = type, .blinds = kind}); };
  if (!options.no_sync_ranges.empty()) {
    if (reader.dropped_ranges() || reached(pb::LIMIT_EARLY_RANGES))
      blind(Caveat::Type::kDroppedRanges, Kind::kForbiddenSync);
    if (reached(pb::LIMIT_RANGE_NAME)) blind(Caveat::Type::kCutRangeName, Kind::kForbiddenSync);
  }
  if (reached(pb::LIMIT_BUSY_STREAMS)) blind(Caveat::Type::kTooManyBusyStreams, Kind::kHiddenSync);
  if (reached(pb::LIMIT_STACK_DEPTH)) report.remarks.push_back({Remark::Type::kDeepStacks});
  if (reached(pb::LIMIT_CHANNELS)) report.remarks.push_back({Remark::Type::kFewChannels});
  if (reached(pb::LIMIT_CODE_NAME)) report.remarks.push_back({Remark::Type::kCutNames});
  for (const pb::Api& api : reader.definitions().apis()) {
    if (api.op() == pb::OP_UNKNOWN) report.remarks.push_back({Remark::Type::kUnknownWork, api.name()});
  }
}

}  // namespace culprit
