#include "collector/report/across_processes.h"

#include <algorithm>
#include <map>

#include "collector/report/text.h"
#include "shim/protocol/errors.h"

namespace culprit {
namespace {

// Ranks reach a collective at about the same time. One that was stuck this much before a failure was not stuck for it.
constexpr uint64_t kHeadStartNs = 2'000'000'000;

uint64_t FailedAt(const Finding& finding) {
  return finding.facts.has_seen_ns() ? finding.facts.seen_ns() : finding.time_ns;
}

// Returns whether there is such a hang.
bool NoteEarlierHangs(Report& report, Finding& failure) {
  bool found = false;
  for (Finding& finding : report.findings) {
    const uint64_t since = finding.facts.hang().since_ns();
    if (since == 0 || !report.processes[finding.process].rank || since + kHeadStartNs > FailedAt(failure)) continue;
    finding.facts.mutable_hang()->set_before_failure_ns(FailedAt(failure) - since);
    failure.facts.set_rank_stuck_earlier(report.processes[finding.process].rank.value_or(0));
    found = true;
  }
  return found;
}

}  // namespace

// When one rank fails, the others wait for it in their next collective until somebody kills them.
void FoldVictims(Report& report) {
  const auto first = std::ranges::min_element(report.findings, {}, [&](const Finding& finding) {
    return finding.fatal && report.processes[finding.process].rank ? FailedAt(finding) : UINT64_MAX;
  });
  if (first == report.findings.end() || !first->fatal || !report.processes[first->process].rank) return;
  if (NoteEarlierHangs(report, *first)) return;
  std::vector<bool> failed(report.processes.size());
  for (const Finding& finding : report.findings) {
    for (const size_t process : finding.processes) failed[process] = failed[process] || finding.fatal;
  }
  fact::FirstRank& facts = *first->facts.mutable_first_rank();
  facts.set_rank(report.processes[first->process].rank.value_or(0));

  std::map<std::pair<std::string, std::string>, fact::FirstRank::Victims> victims;
  std::vector<bool> is_victim(report.processes.size());
  for (size_t index = 0; index < report.processes.size(); ++index) {
    const ProcessSummary& process = report.processes[index];
    if (failed[index] || !process.rank || process.open_calls.empty() || process.ending == Ending::kExited) continue;
    const OpenCall& call = process.open_calls.front();
    fact::FirstRank::Victims& group = victims[{call.api, Place(call.site)}];
    if (group.ranks().empty()) {
      group.mutable_call()->set_api(call.api);
      group.mutable_call()->set_place(Place(call.site));
      first->related.push_back({Role::kVictim, call.api, call.kernel, call.site, call.call});
    }
    group.add_ranks(*process.rank);
    is_victim[index] = true;
  }
  for (auto& [where, group] : victims) *facts.add_victims() = std::move(group);
  std::erase_if(report.findings, [&](const Finding& finding) {
    return finding.kind == Kind::kHang &&
           std::ranges::all_of(finding.processes, [&](size_t p) { return is_victim[p]; });
  });
}

void LinkForks(Report& report) {
  std::map<std::tuple<std::string, uint32_t, uint64_t>, const Related*> starts;
  for (const ProcessSummary& process : report.processes) {
    if (process.cuda_start) starts[{process.host, process.pid, process.start_ticks}] = &*process.cuda_start;
  }
  for (Finding& finding : report.findings) {
    if (finding.facts.failure().call().result() != protocol::kInitializationError) continue;
    const ProcessSummary& child = report.processes[finding.process];
    const auto start = starts.find({child.host, child.cuda_starter_pid, child.cuda_starter_ticks});
    if (start == starts.end()) continue;
    finding.related.push_back(*start->second);
    finding.facts.mutable_failure()->mutable_cuda_start()->set_place(Place(start->second->site));
  }
}

}  // namespace culprit
