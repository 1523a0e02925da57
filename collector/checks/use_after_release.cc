// Uses of something freed or destroyed: by a call, through a graph, or by work that was still in flight.
#include <map>
#include <unordered_map>

#include "collector/checks/describe.h"
#include "collector/checks/pointers.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

constexpr size_t kMaxClearedGraphs = 4096;

class UseAfterRelease : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    // These failures have another cause, whatever the arguments were.
    const uint32_t result = call.fields.result();
    if (call.op() == pb::OP_OTHER && !call.fields.has_stream_handle()) return;
    if (protocol::IsSticky(result) || result == protocol::kUnloading) return;
    CheckHandles(call, findings_);
    if (call.op() == pb::OP_RELEASE) CheckWorkInFlight(call);
    if (!call.IsWork() || !scene_.state.objects().HasReleasedMemory()) return;
    if (call.op() == pb::OP_COPY || call.op() == pb::OP_MEMSET) {
      CheckCopy(call);
    } else if (const Work* work = scene_.state.work(); work != nullptr && call.Succeeded()) {
      if (work->graph != nullptr) CheckReplay(*work);
      CheckArguments(*work, *work);
    }
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    Findings findings = findings_;
    // The driver may crash on a handle that has been destroyed.
    for (const Call* call : outcome.open_calls) {
      if (outcome.ending != Ending::kRunning && !call->returned) CheckHandles(*call, findings);
    }
    for (auto& [key, finding] : findings) {
      if (!outcome.complete && finding.error.empty()) {
        finding.severity = Severity::kNote;
        finding.evidence.emplace_back("the trace is incomplete, so a new creation may be missing from it");
      }
      report.findings.push_back(std::move(finding));
    }
  }

 private:
  using Findings = std::map<std::pair<uint32_t, const pb::Api*>, Finding>;

  // Null if the site has its finding already.
  template <typename Use>
  Finding* Accuse(const Use& use, const CallRef& call, const Object& object, const CallRef& release,
                  Findings& findings) const {
    const auto [entry, is_new] = findings.try_emplace({scene_.sites.Of(call).id, call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return nullptr;
    }
    finding = Blame(scene_, Kind::kUseAfterRelease, Severity::kError, use);
    finding.resource = ResourceName(object.resource);
    finding.related = {Relate(scene_, "released", release), Relate(scene_, "allocated", object.creation)};
    finding.advice = "release it only after its last use, and give it one owner";
    return &finding;
  }

  void AccuseCall(const Call& call, const Released& object, Findings& findings) const {
    Finding* finding = Accuse<CallRef>(call, call, object, object.release, findings);
    if (finding == nullptr) return;
    finding->message = call.op() == pb::OP_RELEASE
                           ? Format("{} releases {} a second time", finding->api, ObjectName(object))
                           : Format("{} uses {} after its release", finding->api, ObjectName(object));
    finding->evidence.push_back(
        Format("made by {}, released by {}", CallAt(scene_, object.creation), CallAt(scene_, object.release)));
    if (call.Failed()) finding->error = ErrorName(call.fields.result(), call.api->driver());
    if (!call.returned) finding->evidence.emplace_back("the call never returned");
    finding->fatal = !call.returned;
  }

  // A library can get objects through the driver's private interfaces, so its successful call proves nothing.
  [[nodiscard]] bool IsProven(const Call& call) const {
    return call.Failed() || !call.returned || (call.stack.native != 0 && scene_.sites.Of(call).caller == Owner::kUser);
  }

  void CheckHandles(const Call& call, Findings& findings) const {
    const Objects& objects = scene_.state.objects();
    const Released* object = nullptr;
    const pb::Op op = call.op();
    if (call.fields.has_stream_handle())
      object = objects.FindReleased(pb::RESOURCE_STREAM, call.fields.stream_handle());
    if (object == nullptr && op == pb::OP_RELEASE && !call.Succeeded()) {
      object = objects.FindReleased(call.api->resource(), call.fields.handle());
    } else if (object == nullptr && op == pb::OP_GRAPH_LAUNCH) {
      object = objects.FindReleased(pb::RESOURCE_GRAPH_EXEC, call.fields.handle());
    } else if (object == nullptr && !call.Succeeded() &&
               (op == pb::OP_SYNC_EVENT || (op >= pb::OP_QUERY_EVENT && op <= pb::OP_WAIT_EVENT))) {
      object = objects.FindReleased(pb::RESOURCE_EVENT, call.fields.handle());
    } else if (object == nullptr && op == pb::OP_CREATE && call.api->resource() == pb::RESOURCE_GRAPH_EXEC) {
      object = objects.FindReleased(pb::RESOURCE_GRAPH, call.fields.source());
    }
    if (object != nullptr && object->released_at < call.entered && IsProven(call)) AccuseCall(call, *object, findings);
  }

  void CheckCopy(const Call& call) {
    const pb::Direction direction = call.fields.direction();
    const bool to_device = call.op() == pb::OP_MEMSET || direction == pb::DIRECTION_HOST_TO_DEVICE ||
                           direction == pb::DIRECTION_DEVICE_TO_DEVICE;
    const bool from_device = direction == pb::DIRECTION_DEVICE_TO_HOST || direction == pb::DIRECTION_DEVICE_TO_DEVICE;
    for (const auto& [address, on_device] :
         {std::pair(call.fields.handle(), to_device), std::pair(call.fields.source(), from_device)}) {
      const Released* memory = scene_.state.objects().ReleasedMemoryAt(address);
      if (memory == nullptr || memory->released_at >= call.entered || call.fields.bytes() == 0) continue;
      // The host may have got these addresses back as ordinary memory.
      if (memory->IsHostMemory() || (!on_device && (direction != pb::DIRECTION_UNKNOWN || !call.Failed()))) continue;
      if (IsProven(call)) AccuseCall(call, *memory, findings_);
      return;
    }
  }

  // Whether the pointer may be the end of a range that another argument begins.
  [[nodiscard]] bool MayBeAnEnd(const Work& work, const Pointer& pointer) const {
    const Object* before = scene_.state.objects().MemoryAt(pointer.address - 1);
    bool begun = false;
    ForEachPointer(
        work, [&](const Pointer& other) { begun = begun || scene_.state.objects().MemoryAt(other.address) == before; });
    return before != nullptr && begun;
  }

  // Installed code passes pointers that its kernels never follow; only a fault tells against it.
  bool CheckArguments(const Work& node, const Work& use) {
    bool accused = false;
    ForEachPointer(node, [&](const Pointer& pointer) {
      if (accused || pointer.place == Pointer::Place::kInsideArgument || pointer.address < uint64_t{1} << 32) return;
      const Released* memory = scene_.state.objects().ReleasedMemoryAt(pointer.address);
      if (memory == nullptr || memory->released_at >= use.call.entered) return;
      if (memory->IsHostMemory() && pointer.place != Pointer::Place::kArgument) return;
      if (scene_.sites.Of(node.call).installed() || MayBeAnEnd(node, pointer) || !IsDeclared(scene_, node, pointer))
        return;
      accused = true;
      Finding* finding = Accuse(use, use.call, *memory, memory->release, findings_);
      if (finding == nullptr) return;
      finding->message = Format("{} was given memory that had been released", WorkName(scene_, node));
      finding->evidence.push_back(DescribeDangling(scene_, pointer, *memory));
      if (&node == &use) return;
      finding->kernel = KernelName(scene_, node.kernel);
      finding->message = Format("this graph replays {} on memory that has been released", WorkName(scene_, node));
      finding->related.push_back(Relate(scene_, "captured", node.call, node.kernel));
      finding->advice =
          "a graph keeps the addresses that it captured: keep the memory as long as the graph, or capture again";
    });
    return accused;
  }

  void CheckReplay(const Work& replay) {
    const uint64_t releases = scene_.state.objects().memory_releases();
    if (cleared_.size() > kMaxClearedGraphs) cleared_.clear();
    Cleared& cleared = cleared_[replay.graph.get()];
    if (cleared.releases == releases && !cleared.graph.expired()) return;
    bool accused = false;
    replay.graph->ForEachNode([&](const Work& node) { accused = accused || CheckArguments(node, replay); });
    if (!accused) cleared = {replay.graph, releases};
  }

  // An unmap waits for nothing, and a stream-ordered free only for its own stream.
  void CheckWorkInFlight(const Call& call) {
    const bool unmap = call.api->resource() == pb::RESOURCE_MAPPING;
    const Stream* own = scene_.state.streams().Find(call.fields.stream());
    const bool ordered_free = call.api->resource() == pb::RESOURCE_DEVICE_MEMORY && own != nullptr && !own->opaque &&
                              own->kind != pb::STREAM_KIND_CAPTURE;
    if (!unmap && !ordered_free) return;
    for (const Change& change : scene_.state.changes()) {
      for (const Stream* stream : scene_.state.streams().active()) {
        if (stream == own) continue;
        const uint64_t ordered = own != nullptr ? Lookup(own->clock, stream->id).maybe : 0;
        stream->work.ForEach(std::max({stream->done, stream->synced, ordered}), stream->marked,
                             [&](const Work& work) { CheckInFlight(work, change.object, call); });
      }
    }
  }

  void CheckInFlight(const Work& work, const Object& memory, const Call& release) {
    if (!work.returned || work.call.entered > release.entered) return;
    bool accused = false;
    ForEachPointer(work, [&](const Pointer& pointer) {
      if (accused || pointer.address < memory.handle || pointer.address >= memory.end()) return;
      if (!IsDeclared(scene_, work, pointer) || (pointer.address == memory.handle && MayBeAnEnd(work, pointer))) return;
      accused = true;
      Finding* finding = Accuse(work, work.call, memory, release, findings_);
      if (finding == nullptr) return;
      finding->message =
          Format("{} was still in flight when {} released its memory", WorkName(scene_, work), release.api->name());
      finding->evidence.push_back(DescribeDangling(scene_, pointer, {memory, release}));
      finding->evidence.push_back(Format("that call does not wait for {}", StreamName(scene_, work.stream)));
      finding->advice = "wait for the work first, or make the freeing stream wait for an event recorded after it";
    });
  }

  struct Cleared {
    std::weak_ptr<const Graph> graph;
    uint64_t releases = 0;
  };

  Findings findings_;
  std::unordered_map<const Graph*, Cleared> cleared_;
};

}  // namespace

std::unique_ptr<Check> CheckUseAfterRelease(const Scene& scene) { return std::make_unique<UseAfterRelease>(scene); }

}  // namespace culprit
