#include "collector/follow/memory_watch.h"

#include <algorithm>
#include <utility>

#include "collector/ingest/liveness.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

MemoryMoment MemoryAt(const ProcessModel& model, uint32_t device, Holdings::Moment when) {
  const Holdings::Snapshot snapshot = model.holdings.At(device, when);
  MemoryMoment moment{
      .time_ns = snapshot.time - std::min<uint64_t>(snapshot.time, model.definitions.process.monotonic_ns()),
      .reserved_bytes = snapshot.reserved};
  for (const Holder& holder : model.holdings.ByLine(snapshot.holdings)) {
    moment.bytes += holder.amount.bytes;
    if (holder.as == HeldAs::kBlock) moment.block_bytes += holder.amount.bytes;
    moment.lines.push_back(
        {holder.as, holder.amount, holder.as == HeldAs::kUnseenPool ? Frame() : model.sites.Of(holder.creation).frame});
  }
  return moment;
}

}  // namespace

MemoryWatch::MemoryWatch(std::vector<fs::path> traces, const AnalysisOptions& options)
    : traces_(std::move(traces)), options_(options) {
  std::ranges::for_each(traces_, CheckTrace);
  for (const fs::path& trace : traces_) symbols_.Load(trace);
}

void MemoryWatch::Update(const fs::path& folder, Watched& process) {
  const bool running = IsRunning(folder, ReadIdentity(folder));
  // Where the size limit has overtaken the reading, it starts again from the live objects that were kept.
  do {
    if (process.analysis == nullptr || process.analysis->reader().overtaken())
      process.analysis = std::make_unique<ProcessAnalysis>(folder, symbols_, options_, /*compact=*/false);
    process.analysis->Read(running ? protocol::ClockNs() : UINT64_MAX, UINT64_MAX);
  } while (running && process.analysis->reader().overtaken());
  if (!running) process.analysis->Close();

  const ProcessModel& model = process.analysis->model();
  process.memory = {process.analysis->Conclude(ReadNotes(folder), running)};
  process.memory.report.findings = {};
  for (const uint32_t device : model.holdings.devices()) {
    process.memory.gpus.push_back(
        {device, MemoryAt(model, device, Holdings::Moment::kPeak),
         MemoryAt(model, device, running ? Holdings::Moment::kNow : Holdings::Moment::kLastWork)});
  }
  if (!running) process.analysis.reset();
}

std::vector<ProcessMemory> MemoryWatch::Look() {
  std::vector<ProcessMemory> all;
  for (const fs::path& trace : traces_) {
    for (const fs::path& folder : ProcessFolders(trace)) {
      const auto [entry, is_new] = processes_.try_emplace(folder);
      // One that has only just begun has not yet said who it is.
      if (is_new || entry->second.analysis != nullptr || entry->second.memory.report.processes.front().pid == 0)
        Update(folder, entry->second);
      all.push_back(entry->second.memory);
    }
  }
  return all;
}

}  // namespace culprit
