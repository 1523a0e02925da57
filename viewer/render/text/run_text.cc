#include "viewer/render/text/run_text.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "collector/report/text.h"
#include "viewer/terminal/printable.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

constexpr size_t kFewGroups = 6;

// The processes for which `describe` gives the same text, without those for which it gives none.
template <typename Describe>
auto GroupProcesses(const Report& report, Describe describe) {
  std::map<decltype(describe(ProcessSummary())), std::vector<size_t>> groups;
  for (size_t index = 0; index < report.processes.size(); ++index) {
    if (auto text = describe(report.processes[index]); !text.empty()) groups[std::move(text)].push_back(index);
  }
  return groups;
}

template <typename Describe>
void WriteGrouped(Page& page, const Report& report, std::string_view label, Describe describe) {
  const auto groups = GroupProcesses(report, describe);
  std::vector<std::string> parts;
  for (const auto& [text, processes] : groups) {
    if (parts.size() == kFewGroups) {
      parts.push_back(Format("and {} more", groups.size() - kFewGroups));
      break;
    }
    parts.push_back(groups.size() == 1 ? text : Format("{}: {}", NameProcesses(report, processes), text));
  }
  WriteEntry(page, label, Join(parts, "; "));
}

std::string EndingOf(const ProcessSummary& process) {
  switch (process.ending) {
    case Ending::kRunning:
      return "still running";
    case Ending::kExited:
      if (process.exit_by == ExitBy::kExec) return "replaced by exec";
      if (process.exit_by == ExitBy::kPresumption) return "presumed to have exited";
      return Format("exit status {}", process.status);
    case Ending::kSignalled: {
      const char* name =
          strsignal(static_cast<int>(process.status));  // NOLINT(concurrency-mt-unsafe): one thread renders
      return Format("killed by signal {} ({})", process.status, name);
    }
    case Ending::kVanished:
      break;
  }
  return process.elsewhere ? Format("no exit was recorded: killed, or still running on {}", process.host)
                           : "ended without a normal exit";
}

std::string MachineOf(const ProcessSummary& process) {
  std::set<std::string> names;
  for (const Gpu& gpu : process.gpus) names.insert(gpu.name);
  std::vector<std::string> parts(names.begin(), names.end());
  if (!process.driver_version.empty()) parts.push_back("driver " + process.driver_version);
  if (!process.runtime_version.empty()) parts.push_back("runtime " + process.runtime_version);
  return Join(parts, ", ");
}

// The user's own command, unless that is the one process in the trace.
const LaunchedCommand* OuterCommand(const Report& report) {
  if (report.commands.size() != 1) return nullptr;
  const bool same = report.processes.size() == 1 && report.processes.front().command == report.commands.front().words;
  return same ? nullptr : &report.commands.front();
}

void WriteEndings(Page& page, const Report& report) {
  const LaunchedCommand* command = OuterCommand(report);
  if (command == nullptr || !command->status) return WriteGrouped(page, report, "ending", EndingOf);
  const std::string own = Format("exit status {}", *command->status);
  WriteEntry(page, "ending", own);
  const auto groups = GroupProcesses(report, [&](const ProcessSummary& process) {
    const bool plain = process.ending == Ending::kExited && process.status == 0 && process.exit_by == ExitBy::kExit;
    return plain || (report.processes.size() == 1 && EndingOf(process) == own) ? "" : EndingOf(process);
  });
  size_t shown = 0;
  for (const auto& [text, processes] : groups) {
    if (shown++ < kFewGroups) WriteEntry(page, "", Format("{}: {}", NameProcesses(report, processes), text));
  }
  if (shown > kFewGroups) WriteEntry(page, "", Format("and {} more", shown - kFewGroups));
}

void WriteProgram(Page& page, const Report& report) {
  constexpr size_t kLongestCommand = 200;
  if (report.processes.empty()) return;
  uint64_t calls = 0;
  uint64_t launches = 0;
  for (const ProcessSummary& process : report.processes) {
    calls += process.calls;
    launches += process.launches;
  }
  const ProcessSummary& busiest = *std::ranges::max_element(report.processes, {}, &ProcessSummary::calls);
  const size_t others = report.processes.size() - 1;
  if (const LaunchedCommand* command = OuterCommand(report)) {
    return WriteEntry(
        page, "program",
        Format("{}: {}, {}, in {}", Clipped(Printable(CommandLine(command->words)), kLongestCommand),
               Count(calls, "CUDA call"), Count(launches, "launch"), Count(report.processes.size(), "process")));
  }
  WriteEntry(page, "program",
             Format("{}{}: {}, {}", Clipped(Printable(CommandLine(busiest.command)), kLongestCommand),
                    others == 0 ? "" : " and " + Count(others, "more process"), Count(calls, "CUDA call"),
                    Count(launches, "launch")));
}

void WriteSyncs(Page& page, const Report& report, bool verbose) {
  if (report.syncs.empty()) return;
  uint64_t count = 0;
  uint64_t waited_ns = 0;
  for (const Sync& sync : report.syncs) {
    count += sync.count;
    waited_ns += sync.waited_ns;
  }
  const Sync& longest = report.syncs.front();
  WriteEntry(page, "syncs",
             Format("{} asked for, {} in all; {}{}", count, Duration(waited_ns),
                    report.syncs.size() > 1 ? "most in " : "", CallAt(longest.api, "", longest.site)));
  if (!verbose) return;
  for (const Sync& sync : report.syncs) {
    WriteEntry(page, "",
               Format("{}: {}, {}", CallAt(sync.api, "", sync.site), Times(sync.count), Duration(sync.waited_ns)));
  }
}

}  // namespace

void WriteEntry(Page& page, std::string_view label, std::string_view text) {
  if (!text.empty()) page.Labelled(Tone::kFaint, Format("{:<9}", label), text);
}

void WriteOpenCalls(Page& page, const Report& report, bool verbose) {
  // The ranks of a job mostly wait in the same calls, so one of them stands for its group.
  const auto groups = GroupProcesses(report, [](const ProcessSummary& process) {
    std::set<std::string> calls;
    for (const OpenCall& call : process.open_calls) calls.insert(CallAt(call.api, call.kernel, call.site));
    return calls;
  });
  for (const auto& [calls, indices] : groups) {
    const ProcessSummary& process = report.processes[indices.front()];
    page.Gap();
    page.Paragraph("",
                   Format("calls that {} not returned in {}:", process.ending == Ending::kRunning ? "have" : "had",
                          NameProcesses(report, indices)),
                   Tone::kStrong);
    const size_t shown = std::min(process.open_calls.size(), verbose ? SIZE_MAX : 2 * kFewGroups);
    for (size_t i = 0; i < shown; ++i) {
      const OpenCall& call = process.open_calls[i];
      page.Paragraph("   ", Format("thread {}: {}{} at {}{}", call.thread, call.api,
                                   call.kernel.empty() ? "" : " of " + ShortName(call.kernel), Location(call.site),
                                   call.for_ns ? ", for " + Duration(*call.for_ns) : ""));
    }
    if (shown < process.open_calls.size()) {
      page.Paragraph("   ", "and " + Count(process.open_calls.size() - shown, "more thread"));
    }
    for (const StreamStatus& stream : process.busy_streams) page.Paragraph("   ", StreamLine(stream));
  }
}

void WriteLastLines(Page& page, const Report& report, bool verbose) {
  const auto unfinished = [](const ProcessSummary& each) {
    return each.rank && (each.ending != Ending::kExited || each.status != 0);
  };
  const auto faulted = [](const Finding& finding) { return finding.fatal; };
  if (std::ranges::none_of(report.processes, unfinished) || std::ranges::any_of(report.findings, faulted)) return;
  const auto groups = GroupProcesses(report, [](const ProcessSummary& process) {
    return process.last_call && process.open_calls.empty()
               ? Format("{} at {}", process.last_call->api, Location(process.last_call->site))
               : "";
  });
  if (groups.empty()) return;
  // The rank that fell silent first, or stands apart from the rest, is the one to look at.
  std::vector<std::tuple<size_t, uint64_t, std::string>> lines;
  for (const auto& [call, indices] : groups) {
    std::optional<uint64_t> silent_ns;
    for (const size_t index : indices) silent_ns = std::max(silent_ns, report.processes[index].silent_ns);
    lines.emplace_back(indices.size(), ~silent_ns.value_or(0),
                       Format("{}: {}{}", NameProcesses(report, indices), call,
                              silent_ns ? ", then silent for " + Duration(*silent_ns) : ""));
  }
  std::ranges::sort(lines);
  page.Gap();
  page.Paragraph("", "each rank's last CUDA call:", Tone::kStrong);
  const size_t shown = std::min(lines.size(), verbose ? SIZE_MAX : 2 * kFewGroups);
  for (size_t i = 0; i < shown; ++i) page.Paragraph("   ", std::get<2>(lines[i]));
  if (shown < lines.size()) page.Paragraph("   ", "and " + Count(lines.size() - shown, "more line"));
}

void WriteRunSummary(Page& page, const Report& report, bool verbose) {
  WriteProgram(page, report);
  WriteEndings(page, report);
  WriteSyncs(page, report, verbose);
  if (verbose) {
    WriteGrouped(page, report, "machine", MachineOf);
    WriteGrouped(page, report, "sources", [](const ProcessSummary& process) { return Join(process.sources, ", "); });
  }
  for (const Remark& remark : report.remarks) {
    // A clean report has this one among what was not checked.
    if (verbose || remark.type != Remark::Type::kUncheckedUploads) WriteEntry(page, "remark", remark.text);
  }
  WriteEntry(page, "trace", Sample(report.traces, 3));
}

}  // namespace culprit
