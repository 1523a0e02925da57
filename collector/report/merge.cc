#include "collector/report/merge.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "collector/report/text.h"

namespace culprit {
namespace {

constexpr size_t kMaxLines = 20;

template <typename Line>
void AddOnce(std::vector<Line>& lines, const std::vector<Line>& more, size_t most = kMaxLines) {
  for (const Line& line : more) {
    if (lines.size() < most && std::ranges::find(lines, line) == lines.end()) lines.push_back(line);
  }
}

void CombineWaits(Finding& kept, Finding& other) {
  fact::HiddenSync& facts = *kept.facts.mutable_hidden_sync();
  fact::HiddenSync& more = *other.facts.mutable_hidden_sync();
  const uint64_t waits = facts.waits() + more.waits();
  const uint64_t unproven_ns = facts.unproven_ns() + more.unproven_ns();
  if (more.longest().ns() > facts.longest().ns()) {
    facts.Swap(&more);
    kept.cause = other.cause;
    kept.related = other.related;
  }
  facts.set_waits(waits);
  facts.set_unproven_ns(unproven_ns);
}

// Adds up the facts that are said beside the finding's count.
void CombineFacts(Finding& kept, Finding& other) {
  fact::Facts& facts = kept.facts;
  facts.mutable_site_code()->MergeFrom(other.facts.site_code());
  facts.mutable_entry_code()->MergeFrom(other.facts.entry_code());
  if (facts.has_hidden_sync()) CombineWaits(kept, other);
  if (facts.has_churn()) facts.mutable_churn()->set_spent_ns(facts.churn().spent_ns() + other.facts.churn().spent_ns());
  if (facts.has_leak()) {
    fact::Leak& leak = *facts.mutable_leak();
    leak.mutable_callers()->MergeFrom(other.facts.leak().callers());
    leak.set_released(leak.released() + other.facts.leak().released());
    leak.set_objects_in_handles(leak.objects_in_handles() + other.facts.leak().objects_in_handles());
  }
}

// The more severe, then the earlier, is the one described.
void Combine(Finding& kept, Finding other) {
  if (std::tie(other.severity, kept.time_ns) > std::tie(kept.severity, other.time_ns)) std::swap(kept, other);
  if (other.severity != kept.severity) return;
  CombineFacts(kept, other);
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

}  // namespace

void AddProcess(Report& report, Report part) {
  const size_t index = report.processes.size();
  report.processes.push_back(std::move(part.processes.front()));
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
