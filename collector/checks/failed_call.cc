// Failed calls, and errors that stayed in the last-error slot until an innocent check picked them up.
#include <algorithm>
#include <csignal>
#include <map>
#include <optional>
#include <unordered_map>

#include "collector/checks/describe.h"
#include "collector/checks/error_advice.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

constexpr size_t kHoldersShown = 4;

struct Holder {
  CallRef creation;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// All the failures of one API at one site with one error.
struct Failure {
  Work work;  // the occurrence that is described
  pb::Call fields;
  std::vector<Holder> holders;
  std::vector<std::string> tests;
  uint64_t count = 0;
  uint64_t checked = 0;
  uint64_t overwritten = 0;
  uint64_t stale = 0;
  uint64_t folded = 0;
  bool described = false;
  CallRef reader;  // the first check that found it stale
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
      op == pb::OP_GET_LAST_ERROR || op == pb::OP_PEEK_LAST_ERROR ? OnRead(call) : OnFailure(call);
    } else if (op == pb::OP_DESCRIBE_ERROR) {
      OnDescribe(call);
    } else if (call.IsWork() || (op == pb::OP_CREATE && !call.fields.implicit())) {
      OnProgress(call);
    }
  }

  void OnThreadEnd(uint32_t thread) override { threads_.erase(thread); }

  void Conclude(const Outcome& outcome, Report& report) const override {
    const bool aborted = outcome.ending == Ending::kSignalled &&
                         (outcome.status == SIGABRT || outcome.status == SIGSEGV || outcome.status == SIGTRAP);
    const bool failed = aborted || (outcome.ending == Ending::kExited && outcome.status != 0);
    const auto last_straw =
        std::ranges::find_if(since_progress_, [&](const Failure* failure) { return CanBeFatal(*failure); });
    const bool gave_up =
        failed && last_straw != since_progress_.end() && std::ranges::none_of(report.findings, &Finding::fatal);
    for (const auto& [key, failure] : failures_)
      report.findings.push_back(Describe(failure, gave_up && *last_straw == &failure));
  }

 private:
  [[nodiscard]] const pb::Module* RuntimeOf(const Call& call) const {
    if (call.api->driver()) return nullptr;
    const std::vector<Address>& stack = scene_.definitions.Stack(call.stack.native);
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

  void OnFailure(const Call& call) {
    const uint32_t result = call.fields.result();
    const pb::Module* runtime = RuntimeOf(call);
    Thread& thread = threads_[call.thread];
    std::erase_if(thread.slots, [&](const Slot& slot) {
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

    const Site& site = scene_.sites.Of(call);
    Failure& failure = failures_[{site.id, call.api, result}];
    if (failure.count++ == 0 || (result == protocol::kOutOfMemory && failure.stale == 0)) {
      failure.work.Describe(call);
      failure.work.stream = call.fields.stream();
      failure.fields = call.fields;
      if (result == protocol::kOutOfMemory) failure.holders = FindHolders(call);
    }
    AddTest(site, failure.tests);
    if (protocol::IsStartUpError(result)) start_up_ = &failure;
    thread.slots.push_back({runtime, &failure, thread.work, thread.creations});
    NoteRecent(&failure);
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
    const bool moved_on =
        thread.work != slot->work || (failure.work.call.op() == pb::OP_LAUNCH && thread.creations != slot->creations);
    if (moved_on && !std::exchange(slot->stale, true) && failure.stale++ == 0) {
      failure.reader = call;
      failure.work_between = thread.work - slot->work + thread.creations - slot->creations;
    }
    if (call.op() == pb::OP_GET_LAST_ERROR) thread.slots.erase(slot);
  }

  [[nodiscard]] std::vector<Holder> FindHolders(const Call& call) const {
    const bool host =
        call.api->resource() == pb::RESOURCE_PINNED_MEMORY || call.api->resource() == pb::RESOURCE_REGISTERED_MEMORY;
    const uint32_t device = scene_.state.DeviceOf(call.fields.context());
    std::map<uint32_t, Holder> by_site;
    scene_.state.objects().ForEachLive([&](const Object& object) {
      const bool only_addresses =
          object.resource == pb::RESOURCE_ADDRESS_RANGE || object.resource == pb::RESOURCE_MAPPING;
      if (object.bytes == 0 || only_addresses || object.IsHostMemory() != host) return;
      if (!host && scene_.state.DeviceOf(object.context) != device) return;
      Holder& holder = by_site.try_emplace(scene_.sites.Of(object.creation).id, Holder{object.creation}).first->second;
      ++holder.count;
      holder.bytes += object.bytes;
    });
    std::vector<Holder> holders;
    holders.reserve(by_site.size());
    for (const auto& [site, holder] : by_site) holders.push_back(holder);
    std::ranges::stable_sort(holders, std::greater(), &Holder::bytes);
    holders.resize(std::min(holders.size(), kHoldersShown));
    return holders;
  }

  // Libraries probe all the time, so their failure only ends a program that goes on to put it in words.
  [[nodiscard]] bool CanBeFatal(const Failure& failure) const {
    const Site& site = scene_.sites.Of(failure.work.call);
    const uint32_t result = failure.fields.result();
    if (site.at_exit || result == protocol::kUnloading) return false;
    return site.caller == Owner::kUser || failure.described || result == protocol::kOutOfMemory;
  }

  static std::string_view FateOf(const Failure& failure) {
    if (failure.checked == failure.count) return "the error was read";
    if (failure.work.call.api->driver()) return "a driver call leaves no last error; only its result tells";
    if (failure.overwritten != 0) return "a later failure overwrote the last error before anything read it";
    return failure.checked != 0 ? "the last error was not read every time" : "nothing read the last error";
  }

  [[nodiscard]] Finding Describe(const Failure& failure, bool fatal) const {
    const Work& work = failure.work;
    const Site& site = scene_.sites.Of(work.call);
    const bool launch = work.call.op() == pb::OP_LAUNCH;
    Finding finding = Blame(scene_, failure.stale != 0 ? Kind::kStaleError : Kind::kFailedCall, Severity::kNote, work);
    finding.count = failure.stale != 0 ? failure.stale : failure.count;
    finding.error = ErrorName(failure.fields.result(), work.call.api->driver());
    finding.tests = failure.tests;
    finding.fatal = fatal;
    finding.message = Format(
        "{} failed with {}",
        launch && !finding.kernel.empty() ? "the launch of " + WorkName(scene_, work) : finding.api, finding.error);
    ExplainFailure(scene_, failure.fields, finding);
    for (const Holder& holder : failure.holders) {
      finding.evidence.push_back(Format("{} held by {} from {}", Bytes(holder.bytes), Count(holder.count, "allocation"),
                                        CallAt(scene_, holder.creation)));
      finding.related.push_back(Relate(scene_, "holder", holder.creation));
    }
    if (failure.folded != 0)
      finding.evidence.push_back(Format("{} failed for the same reason", Count(failure.folded, "later call")));
    const auto advise = [&](std::string_view more) {
      finding.advice += Format("{}{}", finding.advice.empty() ? "" : "; ", more);
    };

    bool error = fatal;
    if (failure.stale != 0) {
      finding.message += ", and a later check took the blame";
      finding.evidence.push_back(
          Format("the error stayed in the thread's last-error slot through {}, until {} picked it up",
                 Count(failure.work_between, "successful call"), CallAt(scene_, failure.reader)));
      finding.related.insert(finding.related.begin(), Relate(scene_, "seen-at", failure.reader));
      advise(launch ? "check cudaGetLastError() right after the launch"
                    : "after a failure that you handle, call cudaGetLastError() at once, in the same library");
      error = error || !site.installed() || !scene_.sites.Of(failure.reader).installed();
    } else if (launch && failure.checked < failure.count && !site.installed() && !site.at_exit &&
               failure.fields.result() != protocol::kUnloading && !protocol::IsStartUpError(failure.fields.result())) {
      finding.message += ", never ran, and was not checked";
      finding.count = failure.count - failure.checked;
      advise(work.call.api->driver() ? "check the call's result" : "check cudaGetLastError() right after the launch");
      error = true;
    } else if (!fatal) {
      finding.evidence.emplace_back(site.at_exit ? "the process was exiting" : FateOf(failure));
    }
    if (fatal) finding.evidence.emplace_back("the program did no more GPU work after it, and ended in failure");
    if (error) finding.severity = Severity::kError;
    return finding;
  }

  std::map<std::tuple<uint32_t, const pb::Api*, uint32_t>, Failure> failures_;
  std::unordered_map<uint32_t, Thread> threads_;  // only those that have failed
  std::vector<Failure*> since_progress_;
  Failure* start_up_ = nullptr;
};

}  // namespace

std::unique_ptr<Check> CheckFailedCalls(const Scene& scene) { return std::make_unique<FailedCalls>(scene); }

}  // namespace culprit
