#include "collector/analysis/analysis.h"

#include <algorithm>

namespace culprit {

Report AssembleReport(const std::vector<fs::path>& traces, Merger parts) {
  Report report = std::move(parts).Finish();
  for (const fs::path& trace : traces) report.traces.push_back(trace.string());
  const auto idle = [](const ProcessSummary& process) { return process.calls == 0; };
  // A GPU dump shows a fault even where no call could be seen.
  const bool dumped = std::ranges::count(report.caveats, Caveat::Type::kUnreadDump, &Caveat::type) != 0;
  if (report.findings.empty() && !dumped && std::ranges::all_of(report.processes, idle)) {
    report.caveats.push_back({Caveat::Type::kNoCuda});
  }
  return report;
}

}  // namespace culprit
