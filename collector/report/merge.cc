#include "collector/report/merge.h"

#include <algorithm>
#include <unordered_set>

#include "collector/report/across_processes.h"
#include "collector/report/text.h"

namespace culprit {
namespace {

// Of each type, so that a thousand ranks do not bury the report, and no reason goes unsaid.
constexpr std::ptrdiff_t kMaxLines = 20;

template <typename Line>
void AddOnce(std::vector<Line>& lines, const std::vector<Line>& more) {
  for (const Line& line : more) {
    if (std::ranges::count(lines, line.type, &Line::type) < kMaxLines && std::ranges::count(lines, line) == 0)
      lines.push_back(line);
  }
}

void DropRepeats(std::vector<std::string>& names) {
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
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
  if (facts.hang().has_since_ns())
    facts.mutable_hang()->set_since_ns(std::min(facts.hang().since_ns(), other.facts.hang().since_ns()));
  if (facts.has_hidden_sync()) CombineWaits(kept, other);
  if (facts.has_churn()) facts.mutable_churn()->set_spent_ns(facts.churn().spent_ns() + other.facts.churn().spent_ns());
  if (facts.has_leak()) {
    fact::Leak& leak = *facts.mutable_leak();
    leak.mutable_callers()->MergeFrom(other.facts.leak().callers());
    leak.set_released(leak.released() + other.facts.leak().released());
    leak.set_objects_in_handles(leak.objects_in_handles() + other.facts.leak().objects_in_handles());
  }
}

// The more severe, then the one that ended its process, then the earlier, is the one described.
void Combine(Finding& kept, Finding other) {
  if (std::tie(other.severity, other.fatal, kept.time_ns) > std::tie(kept.severity, kept.fatal, other.time_ns))
    std::swap(kept, other);
  if (other.severity != kept.severity) return;
  CombineFacts(kept, other);
  kept.count += other.count;
  kept.bytes += other.bytes;
  std::ranges::move(other.tests, std::back_inserter(kept.tests));
  if (other.waited_ns) kept.waited_ns = kept.waited_ns.value_or(0) + *other.waited_ns;
  if (other.calls) kept.calls = kept.calls.value_or(0) + *other.calls;
  if (other.run_ns && std::ranges::count(kept.processes, other.process) == 0)
    kept.run_ns = kept.run_ns.value_or(0) + *other.run_ns;
  if (other.gpu_idle_ns) kept.gpu_idle_ns = kept.gpu_idle_ns.value_or(0) + *other.gpu_idle_ns;
  kept.processes.insert(kept.processes.end(), other.processes.begin(), other.processes.end());
}

void Rank(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& f) {
    // What stopped a process comes first, in the order it happened; the rest by kind, then by what it costs.
    const uint64_t stopped = f.facts.hang().has_before_failure_ns() ? 0 : f.fatal ? f.time_ns : UINT64_MAX;
    return std::tuple(-static_cast<int>(f.severity), stopped, f.CostsTime() ? Kind::kHiddenSync : f.kind,
                      UINT64_MAX - f.waited_ns.value_or(f.bytes), f.kind == Kind::kLeak ? UINT64_MAX - f.count : 0,
                      f.time_ns);
  });
}

}  // namespace

void Merger::Add(Report part) {
  const size_t index = report_.processes.size();
  report_.processes.push_back(std::move(part.processes.front()));
  AddOnce(report_.caveats, part.caveats);
  AddOnce(report_.remarks, part.remarks);
  std::ranges::move(part.checked_ranges, std::back_inserter(report_.checked_ranges));
  for (Sync& sync : part.syncs) {
    const auto [entry, is_new] = syncs_.try_emplace({sync.api, sync.site_key}, report_.syncs.size());
    if (is_new) {
      report_.syncs.push_back(std::move(sync));
    } else {
      report_.syncs[entry->second].count += sync.count;
      report_.syncs[entry->second].waited_ns += sync.waited_ns;
    }
  }
  for (Finding& finding : part.findings) {
    finding.process = index;
    finding.processes = {index};
    const std::string library = finding.CostsTime() && finding.library_site
                                    ? Format("\n{}:{}", finding.library_site->file, finding.library_site->line)
                                    : "";
    const auto [entry, is_new] =
        findings_.try_emplace({finding.kind, finding.api, finding.site_key + library}, report_.findings.size());
    if (is_new) {
      report_.findings.push_back(std::move(finding));
    } else {
      Combine(report_.findings[entry->second], std::move(finding));
    }
  }
}

Report Merger::Finish() && {
  DropRepeats(report_.checked_ranges);
  for (Finding& finding : report_.findings) {
    DropRepeats(finding.tests);
    std::ranges::sort(finding.processes);
    finding.processes.erase(std::unique(finding.processes.begin(), finding.processes.end()), finding.processes.end());
  }
  LinkForks(report_);
  FoldVictims(report_);
  Rank(report_.findings);
  std::ranges::stable_sort(report_.syncs, std::greater(), &Sync::waited_ns);
  return std::move(report_);
}

}  // namespace culprit
