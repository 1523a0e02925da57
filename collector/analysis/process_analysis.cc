#include "collector/analysis/process_analysis.h"

#include <utility>

#include "collector/analysis/summary.h"
#include "collector/checks/describe.h"
#include "collector/checks/hang.h"
#include "collector/report/wording.h"
#include "shim/protocol/layout.h"

namespace culprit {

class ProcessAnalysis::Parts : public CallSink {
 public:
  Parts(const fs::path& folder, SymbolStore& symbols, const AnalysisOptions& options, bool compact, Observer* observer,
        size_t index)
      : reader(folder, compact),
        sites(reader.definitions(), symbols, options.own),
        state(reader.definitions()),
        scene{reader.definitions(), state, sites, options},
        observer_(observer),
        view_{index, reader.definitions(), sites} {
    // Each may look at the findings of those before it: what ended the process excuses its leaks.
    for (const auto make : {CheckDeviceFaults, CheckUseAfterRelease, CheckOutOfBounds, CheckCaptures, CheckFailedCalls,
                            CheckLeaks, CheckGrowth, CheckStreamRaces, CheckForbiddenSyncs, CheckHiddenSyncs,
                            CheckUnawaitedDownloads, CheckAllocationChurn}) {
      checks.push_back(make(scene));
    }
    auto last = std::make_unique<Hangs>(scene);
    hangs = last.get();
    checks.push_back(std::move(last));
    reader.ReadDefinitions();
    if (observer_ == nullptr) return;
    state.WatchProgress(
        [this](const Stream& stream) { observer_->OnProgress(view_, stream.id, stream.done, reader.last_time()); });
  }

  // Not before the first read, because several processes may be open while an observer takes one at a time.
  void BeginObservation() {
    if (observer_ != nullptr && !std::exchange(observed_, true)) observer_->OnProcessBegin(view_);
  }

  void OnEnter(const Call& call) override {
    if (IsPlain(call)) return;
    state.OnEnter(call);
    if (call.op() != pb::OP_RESET) return;
    for (const auto& check : checks) check->BeforeReset();
  }

  void OnExit(const Call& call) override {
    const bool plain = IsPlain(call);
    if (!plain || call.Failed() || call.fields.has_context()) {
      if (plain) state.OnEnter(call);
      state.OnExit(call);
      for (const auto& check : checks) check->OnExit(call);
      faulted = faulted || protocol::IsSticky(call.fields.result());
      if (observer_ != nullptr) ShowEffects(call);
    }
    if (observer_ != nullptr) observer_->OnCall(view_, call);
  }

  void OnMarker(const pb::Marker& marker) override { state.OnMarker(marker); }

  void OnGpuTime(uint32_t correlation, uint64_t start, uint64_t end) override {
    const uint64_t call = state.OnGpuTime(correlation, start, end);
    if (observer_ != nullptr && call != 0) observer_->OnGpuTime(view_, call, start, end);
  }

  void OnThreadEnd(uint32_t thread) override {
    for (const auto& check : checks) check->OnThreadEnd(thread);
  }

  void EndObservation() {
    if (observer_ == nullptr) return;
    for (const Call* call : reader.OpenCalls()) {
      if (!call->returned) observer_->OnCall(view_, *call);
    }
    observer_->OnProcessEnd(view_);
  }

  ProcessReader reader;
  Sites sites;
  State state;
  Scene scene;
  std::vector<std::unique_ptr<Check>> checks;
  const Hangs* hangs = nullptr;
  bool faulted = false;

 private:
  // Most calls are getters, which mean nothing unless they fail.
  static bool IsPlain(const Call& call) {
    return call.op() == pb::OP_GET_LAST_ERROR ||
           (call.op() == pb::OP_OTHER && call.api->waits() == pb::WAITS_NEVER && !call.api->asynchronous());
  }

  void ShowEffects(const Call& call) {
    for (const auto& [fate, object] : state.changes()) {
      observer_->OnObject(view_, object.creation, ResourceName(object.resource), object.bytes, fate == Fate::kCreated,
                          call.exited);
    }
    if (const Wait& wait = state.wait(); wait.waited) {
      const bool hidden = !call.IsSync() || !IsAskedFor(sites.Of(call));
      const Work& work = wait.kernel != nullptr ? *wait.kernel : *wait.newest;
      observer_->OnWait(view_, call, {hidden, wait.ns, work.stream, work.call.number});
    }
  }

  Observer* observer_;
  ProcessView view_;
  bool observed_ = false;
};

ProcessAnalysis::ProcessAnalysis(const fs::path& folder, SymbolStore& symbols, const AnalysisOptions& options,
                                 bool compact, Observer* observer, size_t index)
    : parts_(std::make_unique<Parts>(folder, symbols, options, compact, observer, index)) {}

ProcessAnalysis::~ProcessAnalysis() = default;

bool ProcessAnalysis::Read(uint64_t watermark, uint64_t budget) {
  parts_->BeginObservation();
  return parts_->reader.Read(*parts_, watermark, budget);
}

void ProcessAnalysis::Close() { parts_->reader.Close(); }

void ProcessAnalysis::EndObservation() { parts_->EndObservation(); }

bool ProcessAnalysis::HasFaulted() const { return parts_->faulted; }

uint64_t ProcessAnalysis::StuckFor(const pb::Notes& notes) const {
  return parts_->faulted ? 0 : parts_->hangs->StuckFor(parts_->reader.OpenCalls(), notes.watch());
}

Report ProcessAnalysis::Conclude(const pb::Notes& notes, bool running) {
  const ProcessReader& reader = parts_->reader;
  Report report = Summarize(parts_->scene, reader, notes, running);
  const ProcessSummary& process = report.processes.front();
  const Outcome outcome{
      process.ending,     process.status,
      report.complete,    notes,
      reader.OpenCalls(), reader.folder().parent_path() / BaseName(protocol::GpuDumpName(process.host, process.pid))};
  for (const auto& check : parts_->checks) check->Conclude(outcome, report);
  Supersede(report.findings);
  AddSizeLimitCaveats(reader, report);
  for (std::string& remark : parts_->sites.Remarks()) report.remarks.push_back(std::move(remark));
  return report;
}

void ProcessAnalysis::LearnSymbols() { parts_->sites.LearnAll(); }

const ProcessReader& ProcessAnalysis::reader() const { return parts_->reader; }

}  // namespace culprit
