#include "collector/analysis/analysis.h"

#include <algorithm>

#include "collector/report/merge.h"

namespace culprit {
namespace {

void Finish(const std::vector<fs::path>& traces, Report& report) {
  for (const fs::path& trace : traces) report.traces.push_back(trace.string());
  report.saw_cuda =
      std::ranges::any_of(report.processes, [](const ProcessSummary& process) { return process.calls != 0; });
  if (!report.saw_cuda) {
    report.complete = false;
    report.caveats.emplace_back(
        "no CUDA call was seen: the program made none, or the driver could not start under a static runtime");
  }
  RankFindings(report);
}

}  // namespace

Report AssembleReport(const std::vector<fs::path>& traces, std::vector<Report> parts) {
  Report report;
  for (Report& part : parts) AddProcess(report, std::move(part));
  Finish(traces, report);
  return report;
}

}  // namespace culprit
