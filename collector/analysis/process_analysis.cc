#include "collector/analysis/process_analysis.h"

#include <algorithm>
#include <utility>

#include "collector/analysis/summary.h"
#include "collector/checks/check.h"
#include "collector/evidence/raced_work.h"
#include "collector/evidence/waiters.h"
#include "collector/report/invariant.h"
#include "collector/report/supersede.h"
#include "collector/report/text.h"
#include "collector/symbols/libraries.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

std::vector<MakeCheck*> AllChecks() {
  std::vector<MakeCheck*> all;
#define CULPRIT_ROW(enumerator, name, worst, check, meaning) check,
  for (MakeCheck* make : {CULPRIT_KINDS(CULPRIT_ROW)}) {
    if (std::ranges::count(all, make) == 0) all.push_back(make);
  }
#undef CULPRIT_ROW
  return all;
}

}  // namespace

class ProcessAnalysis::Parts : public CallSink {
 public:
  Parts(const fs::path& folder, SymbolStore& symbols, const AnalysisOptions& options, bool compact, Observer* observer,
        size_t index)
      : reader(folder, compact, libraries::WaitsForHelperThreads),
        sites(reader.definitions(), symbols, options.own),
        state(reader.definitions()),
        holdings(reader.definitions(), state, sites),
        model{reader.definitions(), state, sites, holdings, raced},
        observer_(observer),
        view_{index, reader.definitions(), sites, holdings} {
    for (MakeCheck* make : AllChecks()) checks.push_back(make(model, options));
    reader.ReadDefinitions();
    if (observer_ == nullptr) return;
    holdings.watcher = [this](const Holding& change, bool alive, uint64_t time) {
      observer_->OnMemory(view_, change, alive, time);
    };
    state.WatchProgress([this](uint32_t stream, uint64_t finished) {
      observer_->OnProgress(view_, stream, finished, reader.last_time());
    });
  }

  // Not before the first read, because several processes may be open while an observer takes one at a time.
  void BeginObservation() {
    if (observer_ != nullptr && !std::exchange(observed_, true)) observer_->OnProcessBegin(view_);
  }

  [[nodiscard]] bool WantsGetters() const override { return observer_ != nullptr; }

  void OnEnter(const Call& call) override {
    if (!IsPlain(call)) Begin(call);
  }

  void OnExit(const Call& call) override {
    if (!IsPlain(call) || call.Failed() || call.fields.has_context()) Apply(call);
    if (observer_ != nullptr) observer_->OnCall(view_, call);
  }

  void OnBlock(const BlockEvent& event) override {
    state.OnBlock(event);
    ApplyBlocks(&event, event.entered);
  }

  void OnChangedSource(const pb::ChangedSource& upload) override {
    const Stream* stream = state.streams().Find(upload.stream());
    const Work* work = stream != nullptr ? stream->work.Find(upload.ticket()) : nullptr;
    if (work == nullptr || !work->enqueued()) return;
    for (const auto& check : checks) check->OnChangedSource(*work);
  }

  void OnMarker(const pb::Marker& marker) override { state.OnMarker(marker); }

  void OnGpuTime(uint32_t correlation, uint64_t start, uint64_t end) override {
    const uint64_t call = state.OnGpuTime(correlation, start, end);
    if (observer_ != nullptr && call != 0) observer_->OnGpuTime(view_, call, start, end);
  }

  void OnThreadEnd(uint32_t thread) override {
    state.OnThreadEnd(thread);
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
  Holdings holdings;
  RacedWork raced;
  ProcessModel model;
  std::vector<std::unique_ptr<Check>> checks;
  bool faulted = false;
  CallRef last_call;
  uint64_t last_return = 0;

 private:
  // Most calls are getters, which mean nothing unless they fail.
  static bool IsPlain(const Call& call) {
    return call.traits().reads_last_error || (call.op() == pb::OP_OTHER && call.api->waits() == pb::WAITS_NEVER &&
                                              !call.api->asynchronous() && !call.api->peer_access());
  }

  // These two stay out of line, so that a plain call does not pay for their frames.
  [[gnu::noinline]] void Begin(const Call& call) {
    state.OnEnter(call);
    if (call.op() != pb::OP_RESET && (call.op() != pb::OP_RELEASE || call.api->resource() != pb::RESOURCE_CONTEXT))
      return;
    for (const auto& check : checks) check->BeforeReset();
  }

  [[gnu::noinline]] void Apply(const Call& call) {
    if (IsPlain(call)) state.OnEnter(call);
    if (call.op() == pb::OP_LAUNCH && call.api->driver()) sites.OnLaunch(call);
    state.OnExit(call);
    if (!state.block_changes().empty()) ApplyBlocks(nullptr, call.exited);
    for (const Change& change : state.changes()) holdings.Apply(change, call.exited);
    if (state.work() != nullptr) holdings.NoteWork(call.exited);
    for (const auto& check : checks) check->OnExit(call);
    if (call.stack.native != 0 && !call.traits().on_event && call.op() != pb::OP_QUERY_STREAM) {
      last_call = call;
      last_return = call.exited;
    }
    faulted = faulted || protocol::IsSticky(call.fields.result());
    if (observer_ != nullptr) ShowEffects(call);
  }

  void ApplyBlocks(const BlockEvent* event, uint64_t time) {
    for (const Change& change : state.block_changes()) holdings.Apply(change, time);
    for (const auto& check : checks) check->OnBlocks(event);
  }

  void ShowEffects(const Call& call) {
    for (const auto& [fate, object] : state.changes()) {
      observer_->OnObject(view_, object.creation, ResourceName(object.resource), object.bytes, fate == Fate::kCreated,
                          call.exited);
    }
    if (const Wait& wait = state.wait(); wait.waited) {
      const bool hidden = !call.IsSync() || !IsAskedFor(sites.Of(call));
      if (hidden && !CountsAsWait(model, wait, sites.Of(call))) return;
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
    : options_(options), parts_(std::make_unique<Parts>(folder, symbols, options, compact, observer, index)) {}

ProcessAnalysis::~ProcessAnalysis() = default;

bool ProcessAnalysis::Read(uint64_t watermark, uint64_t budget) {
  parts_->BeginObservation();
  return parts_->reader.Read(*parts_, watermark, budget);
}

void ProcessAnalysis::NumberCallsAfter(uint64_t number) { parts_->reader.NumberCallsAfter(number); }

void ProcessAnalysis::Close() { parts_->reader.Close(); }

void ProcessAnalysis::EndObservation() { parts_->EndObservation(); }

bool ProcessAnalysis::HasFaulted() const { return parts_->faulted; }

uint64_t ProcessAnalysis::StuckFor(const pb::Notes& notes) const {
  if (parts_->faulted) return 0;
  uint64_t longest = 0;
  for (const Waiter& waiter : FindWaiters(parts_->state, parts_->reader.OpenCalls(), notes.watch())) {
    longest = std::max(longest, waiter.stuck_ns / waiter.patience);
  }
  return longest;
}

uint64_t ProcessAnalysis::SilentFor(const pb::Notes& notes) const {
  const pb::Watch& watch = notes.watch();
  if (parts_->last_call.api == nullptr || !watch.has_awake_since_ns() || !parts_->reader.OpenCalls().empty()) return 0;
  uint64_t since = std::max<uint64_t>(parts_->last_return, watch.awake_since_ns());
  for (const uint64_t moved : watch.since_ns()) since = std::max(since, moved);
  return watch.time_ns() - std::min<uint64_t>(watch.time_ns(), since);
}

Report ProcessAnalysis::Conclude(const pb::Notes& notes, bool running) {
  const ProcessReader& reader = parts_->reader;
  Report report = Summarize(parts_->model, reader, notes, running);
  ProcessSummary& process = report.processes.front();
  if (process.rank && parts_->last_call.api != nullptr)
    process.last_call = Relate(parts_->model, Role::kOther, parts_->last_call);
  const uint64_t silent_ns = SilentFor(notes);
  if (notes.has_watch()) process.silent_ns = silent_ns;
  const fs::path dump = reader.folder().parent_path() / BaseName(protocol::GpuDumpName(process.host, process.pid));
  const std::optional<DumpedFault> dumped = ReadGpuDump(dump, parts_->sites.own_patterns());
  if (std::error_code error; !dumped && !running && fs::exists(dump, error))
    report.caveats.push_back({Caveat::Type::kUnreadDump, "", dump.filename().string()});
  Outcome outcome{process.ending,     process.status, report.complete(), notes,
                  reader.OpenCalls(), dumped,         parts_->last_call, silent_ns};
  for (const auto& check : parts_->checks) outcome.ended_by = std::max(outcome.ended_by, check->ExplainEnd(outcome));
  for (const auto& check : parts_->checks) check->Conclude(outcome, report);
  for (const Finding& finding : report.findings) Invariant(finding.severity <= HighestSeverity(finding.kind));
  Supersede(report.findings);
  for (Finding& finding : report.findings) parts_->sites.AddCode(finding);
  AddSizeLimitCaveats(reader, report);
  AddLimitsReached(reader, options_, report);
  // A program that was built with -g has some code without lines too.
  std::ranges::copy_if(parts_->sites.remarks(), std::back_inserter(report.remarks), [&](const Remark& remark) {
    return remark.type != Remark::Type::kModuleWithoutLines ||
           std::ranges::any_of(report.findings, [&](const Finding& f) {
             return f.severity != Severity::kNote && f.site.line == 0 && BaseName(f.site.module) == remark.detail;
           });
  });
  return report;
}

void ProcessAnalysis::LearnSymbols() { parts_->sites.LearnAll(); }

const ProcessModel& ProcessAnalysis::model() const { return parts_->model; }

const ProcessReader& ProcessAnalysis::reader() const { return parts_->reader; }

}  // namespace culprit
