#include "collector/analysis/analysis.h"

#include <algorithm>

#include "collector/report/merge.h"

namespace culprit {

Report AssembleReport(const std::vector<fs::path>& traces, std::vector<Report> parts) {
  Report report = Merge(std::move(parts));
  for (const fs::path& trace : traces) report.traces.push_back(trace.string());
  if (std::ranges::all_of(report.processes, [](const ProcessSummary& process) { return process.calls == 0; })) {
    report.caveats.push_back({Caveat::Type::kNoCuda});
  }
  return report;
}

}  // namespace culprit
