// Failed calls, and errors that stayed in the last-error slot until an innocent check picked them up.
#include <algorithm>
#include <csignal>
#include <map>
#include <optional>
#include <unordered_map>

#include "collector/checks/check.h"
#include "collector/evidence/shortage.h"
#include "collector/evidence/test_names.h"

namespace culprit {
namespace {

// All the failures of one API at one site with one error.
struct Failure {
  Work work;  // the occurrence that is described
  pb::Call fields;
  Shortage shortage;
  TestNames tests;
  uint64_t count = 0;
  uint64_t checked = 0;
  uint64_t overwritten = 0;
  uint64_t stale = 0;
  uint64_t folded = 0;
  bool described = false;
  bool capped = false;  // a pool refused, and no call failed
  CallRef reader;       // the first check that found it stale
  uint64_t work_between = 0;
};

// A thread's last failure in one copy of the runtime, or in the driver.
struct Slot {
  const pb::Module* runtime = nullptr;
  Failure* failure = nullptr;
  uint64_t work = 0;  // the thread's counts at that time
  uint64_t creations = 0;
  bool checked = false;
  bool stale = false;
};

struct Thread {
  std::vector<Slot> slots;
  uint64_t work = 0;
  uint64_t creations = 0;
};

class FailedCalls : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    const pb::Op op = call.op();
    if (call.Failed()) {
      call.traits().reads_last_error ? OnRead(call) : OnFailure(call);
    } else if (call.api->must_be_ready()) {  // so it was polling
      std::erase_if(since_progress_, [](const Failure* each) { return each->fields.result() == protocol::kNotReady; });
    } else if (op == pb::OP_DESCRIBE_ERROR) {
      OnDescribe(call);
    } else if (call.traits().runs_code || call.traits().transfer || (op == pb::OP_CREATE && !call.fields.implicit())) {
      OnProgress(call);
    }
  }

  // A pool that has asked CUDA in vain has one failure, which is that call's.
  void OnBlocks(const BlockEvent* event) override {
    if (event == nullptr || !event->refused) return;
    const auto asked = std::ranges::find_if(since_progress_, [&](const Failure* each) {
      const CallRef& call = each->work.call;
      return each->fields.result() == protocol::kOutOfMemory && call.tid == event->tid &&
             model_.sites.Of(call).in_tensor_pool && model_.sites.Of(call).id == model_.sites.Of(*event).id &&
             !each->capped;
    });
    Failure& failure = asked != since_progress_.end()
                           ? **asked
                           : failures_[{model_.sites.Of(*event).id, event->api, protocol::kOutOfMemory}];
    failure.shortage = Shortage::OfPool(model_, event->fields);
    if (asked != since_progress_.end()) return;
    failure.work.call = *event;
    failure.fields.set_result(protocol::kOutOfMemory);
    failure.capped = true;
    failure.checked = ++failure.count;
    failure.tests.Add(*event, model_.sites);
    NoteRecent(&failure);
  }

  void OnThreadEnd(uint32_t thread) override { threads_.erase(thread); }

  [[nodiscard]] EndCause ExplainEnd(const Outcome& outcome) const override {
    const bool aborted = outcome.ending == Ending::kSignalled &&
                         (outcome.status == SIGABRT || outcome.status == SIGSEGV || outcome.status == SIGTRAP);
    const bool failed = aborted || (outcome.ending == Ending::kExited && outcome.status != 0);
    return failed && LastStraw() != nullptr ? EndCause::kFailedCall : EndCause::kNone;
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    const Failure* fatal = outcome.ended_by == EndCause::kFailedCall ? LastStraw() : nullptr;
    for (const auto& [key, failure] : failures_) {
      if (failure.count != 0) report.findings.push_back(Describe(failure, &failure == fatal));
    }
  }

 private:
  [[nodiscard]] const pb::Module* RuntimeOf(const Call& call) const {
    if (call.api->driver()) return nullptr;
    const std::vector<Address>& stack = model_.definitions.Stack(call.stack.native);
    return stack.empty() || stack.front().module == nullptr ? &pb::Module::default_instance() : stack.front().module;
  }

  static void MarkChecked(Slot& slot) {
    if (!std::exchange(slot.checked, true)) ++slot.failure->checked;
  }

  void NoteRecent(Failure* failure) {
    if (std::ranges::find(since_progress_, failure) == since_progress_.end()) since_progress_.push_back(failure);
  }

  void OnProgress(const Call& call) {
    since_progress_.clear();
    if (threads_.empty()) return;
    const auto found = threads_.find(call.thread);
    if (found == threads_.end()) return;
    Thread& thread = found->second;
    for (Slot& slot : thread.slots) {
      // A launch function's result is in plain sight, unlike that of <<<>>>; to try again at once shows that it was
      // seen.
      const Work& failed = slot.failure->work;
      if (call.op() == pb::OP_LAUNCH && slot.work == thread.work && failed.kernel == call.fields.kernel() &&
          failed.call.api->name() != "cudaLaunchKernel") {
        MarkChecked(slot);
      }
    }
    ++(call.IsWork() ? thread.work : thread.creations);
  }

  void OnDescribe(const Call& call) {
    for (Failure* failure : since_progress_) failure->described |= failure->fields.result() == call.fields.value();
    for (Slot& slot : threads_[call.thread].slots) {
      if (slot.failure->fields.result() == call.fields.value()) MarkChecked(slot);
    }
  }

  // It was the runtime's own attempt to load the code for the call that has now failed.
  void TakeBackDriverFailure(Thread& thread, uint32_t result) {
    const auto slot = std::ranges::find(thread.slots, nullptr, &Slot::runtime);
    if (slot == thread.slots.end() || slot->failure->fields.result() != result || slot->failure->count == 0) return;
    if (--slot->failure->count == 0) std::erase(since_progress_, slot->failure);
    thread.slots.erase(slot);
  }

  void OnFailure(const Call& call) {
    const uint32_t result = call.fields.result();
    const pb::Module* runtime = RuntimeOf(call);
    Thread& thread = threads_[call.thread];
    if (call.fields.repeats_failure()) TakeBackDriverFailure(thread, result);
    const bool sets_slot = result != protocol::kNotReady;
    std::erase_if(thread.slots, [&](const Slot& slot) {
      if (!sets_slot) return false;
      if (slot.runtime == runtime && runtime != nullptr && !slot.checked) ++slot.failure->overwritten;
      return slot.runtime == runtime;
    });
    if (protocol::IsSticky(result) || protocol::IsCaptureError(result)) return;  // other checks judge these
    // Once CUDA has failed to start, every call fails alike.
    if (start_up_ != nullptr && start_up_->fields.result() == result) {
      ++start_up_->folded;
      NoteRecent(start_up_);
      return;
    }

    const Site& site = model_.sites.Of(call);
    Failure& failure = failures_[{site.id, call.api, result}];
    if (failure.count++ == 0 || (result == protocol::kOutOfMemory && failure.stale == 0)) {
      failure.work.Describe(call);
      failure.work.stream = call.fields.stream();
      failure.fields = call.fields;
      if (result == protocol::kOutOfMemory) failure.shortage = Shortage::OfCall(model_, call);
    }
    failure.tests.Add(call, model_.sites);
    if (protocol::IsStartUpError(result)) start_up_ = &failure;
    if (sets_slot) thread.slots.push_back({runtime, &failure, thread.work, thread.creations});
    NoteRecent(&failure);
  }

  // A framework checks for its own sake, and its exception comes from the line that it is running.
  [[nodiscard]] bool IsAnotherLinesCheck(const Call& read, const Failure& failure) const {
    const Site& site = model_.sites.Of(read);
    return site.python && site.own && site.installed() && site.id != model_.sites.Of(failure.work.call).id;
  }

  void OnRead(const Call& call) {
    Thread& thread = threads_[call.thread];
    const auto holds_it = [&](const Slot& slot) {
      return slot.runtime != nullptr && slot.failure->fields.result() == call.fields.result();
    };
    auto slot =
        std::ranges::find_if(thread.slots, [&](const Slot& s) { return holds_it(s) && s.runtime == RuntimeOf(call); });
    if (slot == thread.slots.end()) slot = std::ranges::find_if(thread.slots, holds_it);
    if (slot == thread.slots.end()) return;
    Failure& failure = *slot->failure;
    MarkChecked(*slot);
    NoteRecent(&failure);
    const bool moved_on = thread.work != slot->work || IsAnotherLinesCheck(call, failure) ||
                          (failure.work.call.op() == pb::OP_LAUNCH && thread.creations != slot->creations);
    if (moved_on && !std::exchange(slot->stale, true) && failure.stale++ == 0) {
      failure.reader = call;
      failure.work_between = thread.work - slot->work + thread.creations - slot->creations;
    }
    if (call.op() == pb::OP_GET_LAST_ERROR) thread.slots.erase(slot);
  }

  // Libraries probe all the time, so their failure only ends a program that goes on to put it in words.
  [[nodiscard]] bool CanBeFatal(const Failure& failure) const {
    const Site& site = model_.sites.Of(failure.work.call);
    const uint32_t result = failure.fields.result();
    if (site.at_exit || result == protocol::kUnloading) return false;
    return site.caller == Owner::kUser || failure.described || result == protocol::kOutOfMemory;
  }

  // The first failure after which the program did no more GPU work.
  [[nodiscard]] const Failure* LastStraw() const {
    const auto found =
        std::ranges::find_if(since_progress_, [&](const Failure* failure) { return CanBeFatal(*failure); });
    return found != since_progress_.end() ? *found : nullptr;
  }

  static fact::Failure::Fate FateOf(const Failure& failure, const Site& site) {
    const uint32_t result = failure.fields.result();
    if (failure.stale != 0) return fact::Failure::STALE;
    if (site.at_exit) return fact::Failure::AT_EXIT;
    if (result == protocol::kNotReady) return fact::Failure::NOT_READY;
    if (failure.checked == failure.count) return fact::Failure::READ;
    if (failure.work.call.op() == pb::OP_LAUNCH && !site.installed() && result != protocol::kUnloading &&
        !protocol::IsStartUpError(result)) {
      return fact::Failure::UNCHECKED_LAUNCH;
    }
    if (failure.work.call.api->driver()) return fact::Failure::DRIVER_CALL;
    if (failure.overwritten != 0) return fact::Failure::OVERWRITTEN;
    return failure.checked != 0 ? fact::Failure::SOMETIMES_READ : fact::Failure::NEVER_READ;
  }

  [[nodiscard]] fact::Failure Circumstances(const Failure& failure) const {
    const Definitions& definitions = model_.definitions;
    const uint32_t context = failure.fields.context();
    fact::Failure facts;
    *facts.mutable_call() = failure.fields;
    facts.set_launch(failure.work.call.op() == pb::OP_LAUNCH);
    facts.set_driver(failure.work.call.api->driver());
    const bool any = context == 0 && !definitions.contexts.empty();
    *facts.mutable_device() = (any ? definitions.contexts.begin()->second : definitions.Context(context)).device();
    facts.set_driver_version(definitions.sources.driver_version());
    if (definitions.sources.has_device_count()) facts.set_device_count(definitions.sources.device_count());
    facts.set_later_failures(failure.folded);
    return facts;
  }

  static bool ExceedsTheGpu(const fact::Failure& facts, const pb::Api& api) {
    const uint64_t whole = facts.device().memory_bytes();
    const bool on_gpu = api.resource() == pb::RESOURCE_DEVICE_MEMORY || api.resource() == pb::RESOURCE_PHYSICAL_MEMORY;
    const uint64_t asked = facts.has_refusal() ? facts.refusal().bytes() : on_gpu ? facts.call().bytes() : 0;
    return whole != 0 && asked > whole;
  }

  [[nodiscard]] Finding Describe(const Failure& failure, bool fatal) const {
    const Work& work = failure.work;
    const Site& site = model_.sites.Of(work.call);
    Finding finding = Blame(model_, failure.stale != 0 ? Kind::kStaleError : Kind::kFailedCall, Severity::kNote, work);
    finding.count = failure.stale != 0 ? failure.stale : failure.count;
    finding.error = ErrorName(failure.fields.result(), work.call.api->driver() && !failure.shortage.refusal);
    finding.tests = failure.tests.list();
    finding.fatal = fatal;
    fact::Failure& facts = *finding.facts.mutable_failure() = Circumstances(failure);
    facts.set_fate(FateOf(failure, site));
    facts.set_gave_up(fatal);
    facts.set_result_in_sight(work.call.api->name() != "cudaLaunchKernel" ||
                              site.frame.source.find("cudaLaunchKernel") != std::string::npos);

    bool error = fatal;
    if (facts.fate() == fact::Failure::STALE) {
      *facts.mutable_reader() = Mention(model_, failure.reader);
      facts.set_calls_between(failure.work_between);
      finding.related.push_back(Relate(model_, Role::kSeenAt, failure.reader));
      error = error || !site.installed() || !model_.sites.Of(failure.reader).installed();
    } else if (facts.fate() == fact::Failure::UNCHECKED_LAUNCH) {
      finding.count = failure.count - failure.checked;
      error = true;
    }
    if (error) finding.severity = Severity::kError;
    failure.shortage.AddTo(model_, finding);
    if (facts.has_refusal()) facts.mutable_refusal()->set_capped(failure.capped);
    if (ExceedsTheGpu(facts, *work.call.api)) facts.set_exceeds_gpu(true);
    return finding;
  }

  std::map<std::tuple<uint32_t, const pb::Api*, uint32_t>, Failure> failures_;
  std::unordered_map<uint32_t, Thread> threads_;  // only those that have failed
  std::vector<Failure*> since_progress_;
  Failure* start_up_ = nullptr;
};

}  // namespace

std::unique_ptr<Check> CheckFailedCalls(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<FailedCalls>(model, options);
}

}  // namespace culprit
