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
  return "ended without a normal exit";
}

std::string MachineOf(const ProcessSummary& process) {
  std::set<std::string> names;
  for (const Gpu& gpu : process.gpus) names.insert(gpu.name);
  std::vector<std::string> parts(names.begin(), names.end());
  if (!process.driver_version.empty()) parts.push_back("driver " + process.driver_version);
  if (!process.runtime_version.empty()) parts.push_back("runtime " + process.runtime_version);
  return Join(parts, ", ");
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

void WriteRunSummary(Page& page, const Report& report, bool verbose) {
  WriteProgram(page, report);
  WriteGrouped(page, report, "ending", EndingOf);
  WriteSyncs(page, report, verbose);
  WriteGrouped(page, report, "machine", MachineOf);
  WriteGrouped(page, report, "sources", [](const ProcessSummary& process) { return Join(process.sources, ", "); });
  for (const std::string& remark : Texts(report.remarks)) WriteEntry(page, "remark", remark);
  WriteEntry(page, "trace", Sample(report.traces, 3));
}

}  // namespace culprit
