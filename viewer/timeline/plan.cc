#include "viewer/timeline/plan.h"

#include <algorithm>

namespace culprit {
namespace {

// A call to show with its neighbours. A heavier one gets more of them.
struct Focus {
  uint64_t call;
  uint64_t weight;
};

constexpr uint64_t kLight = 1;
constexpr uint64_t kHeavy = 8;

std::vector<CallWindow> WindowsAround(const std::vector<Focus>& foci, uint64_t calls, uint64_t reach) {
  std::vector<CallWindow> windows;
  for (const auto& [call, weight] : foci) {
    const uint64_t radius = reach * weight / kHeavy;
    if (call != 0 && call <= calls)
      windows.push_back({call - std::min(radius, call - 1), std::min(call + radius, calls)});
  }
  std::ranges::sort(windows, {}, &CallWindow::first);
  std::vector<CallWindow> merged;
  for (const CallWindow& window : windows) {
    if (merged.empty() || merged.back().last + 1 < window.first) merged.push_back(window);
    merged.back().last = std::max(merged.back().last, window.last);
  }
  return merged;
}

void AddFinding(const Finding& finding, std::vector<Focus>& foci, ProcessPlan& plan) {
  const uint64_t weight = finding.severity == Severity::kNote ? kLight : kHeavy;
  foci.push_back({finding.call, weight});
  for (const Related& related : finding.related) foci.push_back({related.call, weight});
  for (const StreamStatus& stream : finding.streams) {
    if (!stream.running.empty()) plan.streams.insert(stream.stream.id());
    for (const Related& running : stream.running) foci.push_back({running.call, kLight});
  }
  plan.threads.insert(finding.thread);
  if (finding.launch) plan.streams.insert(finding.launch->stream);
}

}  // namespace

std::vector<ProcessPlan> PlanTimeline(const Report& report, uint64_t budget) {
  const std::vector<ProcessSummary>& processes = report.processes;
  std::vector<ProcessPlan> plans(processes.size());
  std::vector<std::vector<Focus>> foci(processes.size());
  for (size_t i = 0; i < processes.size(); ++i) {
    foci[i] = {{1, kLight}, {processes[i].calls, kHeavy}};
    for (const OpenCall& open : processes[i].open_calls) {
      foci[i].push_back({open.call, kHeavy});
      plans[i].threads.insert(open.thread);
      plans[i].open_ns[open.call] = open.for_ns.value_or(0);
    }
  }
  for (const Finding& finding : report.findings) {
    AddFinding(finding, foci.at(finding.process), plans[finding.process]);
    for (const size_t process : finding.processes) plans.at(process).sites.insert(finding.site_key);
  }

  const auto lay_out = [&](uint64_t reach) {
    uint64_t calls = 0;
    for (size_t i = 0; i < plans.size(); ++i) {
      plans[i].windows = WindowsAround(foci[i], processes[i].calls, reach);
      for (const CallWindow& window : plans[i].windows) calls += window.last - window.first + 1;
    }
    return calls;
  };
  uint64_t fits = 0;
  for (uint64_t too_far = budget * kHeavy + 1; too_far - fits > 1;) {
    const uint64_t reach = fits + (too_far - fits) / 2;
    (lay_out(reach) <= budget ? fits : too_far) = reach;
  }
  lay_out(fits);
  return plans;
}

}  // namespace culprit
