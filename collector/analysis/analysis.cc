#include "collector/analysis/analysis.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "collector/analysis/process_analysis.h"
#include "collector/ingest/liveness.h"
#include "collector/report/merge.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

struct Sighting {
  fs::path folder;
  bool running = false;
  pb::Notes notes;
  uint64_t first_watched = 0;
};

// Every running process is looked at before any is analysed, so that one pause serves them all.
std::vector<Sighting> Sight(const fs::path& trace) {
  std::vector<Sighting> sightings;
  for (const fs::path& folder : ProcessFolders(trace)) {
    ProcessReader reader(folder, false);
    reader.ReadDefinitions();
    Sighting& sighting =
        sightings.emplace_back(Sighting{folder, IsRunning(folder, reader.definitions()), ReadNotes(folder)});
    if (!sighting.running) continue;
    const bool watched = sighting.notes.has_watch();
    if (UpdateWatch(reader.definitions(), *sighting.notes.mutable_watch()) && !watched)
      sighting.first_watched = protocol::ClockNs();
  }
  return sightings;
}

void CatchUp(ProcessAnalysis& analysis, Sighting& sighting) {
  UpdateWatch(analysis.reader().definitions(), *sighting.notes.mutable_watch());
  analysis.Read(protocol::ClockNs(), UINT64_MAX);
}

// One look at the markers cannot tell a stuck stream from a slow one, unless a launcher has been watching.
void Follow(ProcessAnalysis& analysis, Sighting& sighting, const AnalysisOptions& options) {
  CatchUp(analysis, sighting);
  const uint64_t now = protocol::ClockNs();
  const uint64_t stuck = analysis.StuckFor(sighting.notes);
  const bool long_wait = std::ranges::any_of(analysis.reader().OpenCalls(),
                                             [&](const Call* call) { return call->entered + options.hang_ns < now; });
  if (!long_wait || stuck >= options.hang_ns || sighting.first_watched + options.hang_ns < now) return;
  std::this_thread::sleep_for(std::chrono::nanoseconds(sighting.first_watched + options.hang_ns - now));
  CatchUp(analysis, sighting);
}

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

Report Analyze(const std::vector<fs::path>& traces, const AnalysisOptions& options, Observer* observer) {
  std::ranges::for_each(traces, CheckTrace);
  SymbolStore symbols;
  std::vector<Sighting> sightings;
  std::vector<fs::path> distinct;
  for (const fs::path& trace : traces) {
    std::error_code error;
    if (std::ranges::any_of(distinct, [&](const fs::path& other) { return fs::equivalent(other, trace, error); }))
      continue;
    distinct.push_back(trace);
    symbols.Load(trace);
    std::ranges::move(Sight(trace), std::back_inserter(sightings));
  }

  Report report;
  for (Sighting& sighting : sightings) {
    ProcessAnalysis analysis(sighting.folder, symbols, options, false, observer, report.processes.size());
    if (sighting.running) {
      Follow(analysis, sighting, options);
    } else {
      analysis.Read(UINT64_MAX, UINT64_MAX);
      analysis.Close();
    }
    analysis.EndObservation();
    AddProcess(report, analysis.Conclude(sighting.notes, sighting.running));
  }
  Finish(distinct, report);
  return report;
}

Report AssembleReport(const std::vector<fs::path>& traces, std::vector<Report> parts) {
  Report report;
  for (Report& part : parts) AddProcess(report, std::move(part));
  Finish(traces, report);
  return report;
}

}  // namespace culprit
