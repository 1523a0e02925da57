// How a report is stored. Each struct is a protobuf message whose field numbers are the positions in its list, from 1.
// So a new member goes at the END of its list, and none is ever moved. A member that is left out fails the build.
#pragma once

#include <array>
#include <span>
#include <tuple>

#include "collector/checks/options.h"
#include "collector/report/report.h"

namespace culprit::stored {

struct Conclusion {
  AnalysisOptions options;
  Report report;
};

inline auto Fields(Conclusion& x) { return std::tie(x.options, x.report); }
inline auto Fields(std::array<uint32_t, 3>& x) { return std::tie(x[0], x[1], x[2]); }
inline auto Fields(NoSyncRange& x) { return std::tie(x.name, x.warm_up); }
inline auto Fields(AnalysisOptions& x) {
  return std::tie(x.own, x.sync_warning_ns, x.hang_ns, x.growth_steps, x.no_sync_ranges, x.sync_threshold_given);
}
inline auto Fields(Frame& x) { return std::tie(x.function, x.file, x.line, x.source, x.module, x.offset, x.own); }
inline auto Fields(Launch& x) { return std::tie(x.grid, x.block, x.shared_bytes, x.stream); }
inline auto Fields(Related& x) { return std::tie(x.role, x.api, x.kernel, x.site, x.call, x.mentioned); }
inline auto Fields(StreamStatus& x) { return std::tie(x.stream, x.finished, x.running, x.not_started); }
inline auto Fields(DeviceSite& x) { return std::tie(x.site, x.block, x.thread); }
inline auto Fields(Finding& x) {
  return std::tie(x.kind, x.severity, x.facts, x.api, x.count, x.resource, x.bytes, x.error, x.cause, x.kernel,
                  x.launch, x.exact, x.waited_ns, x.gpu_idle_ns, x.site, x.site_key, x.stack, x.related, x.streams,
                  x.device_site, x.ranges, x.tests, x.process, x.thread, x.call, x.time_ns, x.processes, x.fatal,
                  x.message, x.evidence, x.advice, x.launch_mentioned, x.tied, x.access, x.address, x.library_site,
                  x.native_site, x.operator_name, x.thread_name, x.calls, x.run_ns, x.details);
}
inline auto Fields(Sync& x) { return std::tie(x.api, x.site, x.site_key, x.count, x.waited_ns); }
inline auto Fields(OpenCall& x) { return std::tie(x.thread, x.api, x.kernel, x.site, x.call, x.for_ns); }
inline auto Fields(Gpu& x) { return std::tie(x.ordinal, x.name, x.capability, x.memory_bytes); }
inline auto Fields(ProcessSummary& x) {
  return std::tie(x.host, x.pid, x.rank, x.command, x.directory, x.calls, x.launches, x.lost_records, x.rotated,
                  x.ending, x.status, x.sources, x.driver_version, x.runtime_version, x.gpus, x.open_calls,
                  x.busy_streams, x.parent_pid, x.exit_by, x.start_ticks, x.cuda_start, x.cuda_starter_pid,
                  x.cuda_starter_ticks, x.last_call, x.silent_ns, x.elsewhere);
}
inline auto Fields(Caveat& x) { return std::tie(x.type, x.subject, x.detail, x.count, x.text, x.blinds); }
inline auto Fields(Remark& x) { return std::tie(x.type, x.detail, x.text); }
inline auto Fields(LaunchedCommand& x) { return std::tie(x.words, x.status); }
inline auto Fields(Report& x) {
  return std::tie(x.traces, x.caveats, x.remarks, x.checked_ranges, x.processes, x.syncs, x.findings, x.commands);
}

// These are stored by name, since new ones need not come last.
inline std::span<const std::string_view> NamesOf(Kind /*kind*/) { return kKindNames; }
inline std::span<const std::string_view> NamesOf(Role /*role*/) { return kRoleNames; }
inline std::span<const std::string_view> NamesOf(Severity /*severity*/) { return kSeverityNames; }
inline std::span<const std::string_view> NamesOf(Ending /*ending*/) { return kEndingNames; }
inline std::span<const std::string_view> NamesOf(ExitBy /*way*/) { return kExitByNames; }

}  // namespace culprit::stored
