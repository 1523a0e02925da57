#include "collector/report/merge.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "collector/report/wording.h"

namespace culprit {
namespace {

constexpr size_t kMaxLines = 20;

void AddOnce(std::vector<std::string>& lines, const std::vector<std::string>& more, size_t most = kMaxLines) {
  for (const std::string& line : more) {
    if (lines.size() < most && std::ranges::find(lines, line) == lines.end()) lines.push_back(line);
  }
}

// The more severe, then the earlier, is the one described.
void Combine(Finding& kept, Finding other) {
  if (std::tie(other.severity, kept.time_ns) > std::tie(kept.severity, other.time_ns)) std::swap(kept, other);
  if (other.severity != kept.severity) return;
  kept.count += other.count;
  kept.bytes += other.bytes;
  AddOnce(kept.tests, other.tests, SIZE_MAX);
  if (other.waited_ns) kept.waited_ns = kept.waited_ns.value_or(0) + *other.waited_ns;
  if (other.gpu_idle_ns) kept.gpu_idle_ns = kept.gpu_idle_ns.value_or(0) + *other.gpu_idle_ns;
  kept.processes.insert(kept.processes.end(), other.processes.begin(), other.processes.end());
  std::ranges::sort(kept.processes);
  kept.processes.erase(std::unique(kept.processes.begin(), kept.processes.end()), kept.processes.end());
}

// When one rank fails, the others wait for it in their next collective until somebody kills them.
void FoldVictims(Report& report) {
  const auto first = std::ranges::min_element(report.findings, {}, [&](const Finding& finding) {
    return finding.fatal && report.processes[finding.process].rank ? finding.time_ns : UINT64_MAX;
  });
  if (first == report.findings.end() || !first->fatal || !report.processes[first->process].rank) return;
  std::vector<bool> failed(report.processes.size());
  for (const Finding& finding : report.findings) {
    for (const size_t process : finding.processes) failed[process] = failed[process] || finding.fatal;
  }
  first->evidence.push_back(Format("rank {} failed first", report.processes[first->process].rank.value_or(0)));

  std::map<std::string, std::vector<uint32_t>> victims;
  std::vector<bool> is_victim(report.processes.size());
  for (size_t index = 0; index < report.processes.size(); ++index) {
    const ProcessSummary& process = report.processes[index];
    if (failed[index] || !process.rank || process.open_calls.empty() || process.ending == Ending::kExited) continue;
    const OpenCall& call = process.open_calls.front();
    std::vector<uint32_t>& ranks = victims[Format("{} at {}", call.api, Place(call.site))];
    if (ranks.empty()) first->related.push_back({"victim", call.api, call.kernel, call.site, call.call});
    ranks.push_back(*process.rank);
    is_victim[index] = true;
  }
  for (const auto& [where, ranks] : victims) {
    first->evidence.push_back(
        Format("{} {} left waiting in {}", ranks.size() == 1 ? "rank" : "ranks", NumberRanges(ranks), where));
  }
  std::erase_if(report.findings, [&](const Finding& finding) {
    return finding.kind == Kind::kHang &&
           std::ranges::all_of(finding.processes, [&](size_t p) { return is_victim[p]; });
  });
}

}  // namespace

void AddProcess(Report& report, Report part) {
  const size_t index = report.processes.size();
  report.processes.push_back(std::move(part.processes.front()));
  report.complete = report.complete && part.complete;
  AddOnce(report.caveats, part.caveats);
  AddOnce(report.remarks, part.remarks);
  AddOnce(report.checked_ranges, part.checked_ranges, SIZE_MAX);

  std::map<std::pair<std::string, std::string>, size_t> syncs;
  for (size_t i = 0; i < report.syncs.size(); ++i) syncs[{report.syncs[i].api, report.syncs[i].site_key}] = i;
  for (Sync& sync : part.syncs) {
    const auto [entry, is_new] = syncs.try_emplace({sync.api, sync.site_key}, report.syncs.size());
    if (is_new) {
      report.syncs.push_back(std::move(sync));
    } else {
      report.syncs[entry->second].count += sync.count;
      report.syncs[entry->second].waited_ns += sync.waited_ns;
    }
  }

  const auto key = [](const Finding& finding) { return std::tuple(finding.kind, finding.api, finding.site_key); };
  std::map<std::tuple<Kind, std::string, std::string>, size_t> findings;
  for (size_t i = 0; i < report.findings.size(); ++i) findings[key(report.findings[i])] = i;
  for (Finding& finding : part.findings) {
    finding.process = index;
    finding.processes = {index};
    const auto [entry, is_new] = findings.try_emplace(key(finding), report.findings.size());
    if (is_new) {
      report.findings.push_back(std::move(finding));
    } else {
      Combine(report.findings[entry->second], std::move(finding));
    }
  }
}

void RankFindings(Report& report) {
  FoldVictims(report);
  std::ranges::stable_sort(report.findings, {}, [](const Finding& f) {
    // What ended a process comes first, in the order it happened; the rest by kind, then by what it costs.
    return std::tuple(-static_cast<int>(f.severity), f.fatal ? f.time_ns : UINT64_MAX, f.kind,
                      UINT64_MAX - f.waited_ns.value_or(f.bytes), f.kind == Kind::kLeak ? UINT64_MAX - f.count : 0,
                      f.time_ns);
  });
  std::ranges::stable_sort(report.syncs, std::greater(), &Sync::waited_ns);
}

}  // namespace culprit
