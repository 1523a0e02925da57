// What was created and never released.
#include <algorithm>
#include <map>
#include <set>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

// By pb::Resource: what one is called, and what releases it in the runtime and in the driver.
struct Words {
  std::string_view noun;
  std::string_view runtime;
  std::string_view driver;
};
constexpr std::array<Words, pb::Resource_ARRAYSIZE> kWords = {{
    {"object", "", ""},
    {"stream", "cudaStreamDestroy", "cuStreamDestroy"},
    {"event", "cudaEventDestroy", "cuEventDestroy"},
    {"device allocation", "cudaFree", "cuMemFree"},
    {"pinned allocation", "cudaFreeHost", "cuMemFreeHost"},
    {"host registration", "cudaHostUnregister", "cuMemHostUnregister"},
    {"managed allocation", "cudaFree", "cuMemFree"},
    {"physical memory block", "cuMemRelease", "cuMemRelease"},
    {"address range", "cuMemAddressFree", "cuMemAddressFree"},
    {"mapping", "cuMemUnmap", "cuMemUnmap"},
    {"array", "cudaFreeArray", "cuArrayDestroy"},
    {"texture object", "cudaDestroyTextureObject", "cuTexObjectDestroy"},
    {"surface object", "cudaDestroySurfaceObject", "cuSurfObjectDestroy"},
    {"graph", "cudaGraphDestroy", "cuGraphDestroy"},
    {"executable graph", "cudaGraphExecDestroy", "cuGraphExecDestroy"},
    {"memory pool", "cudaMemPoolDestroy", "cuMemPoolDestroy"},
    {"module", "cudaLibraryUnload", "cuModuleUnload or cuLibraryUnload"},
    {"IPC mapping", "cudaIpcCloseMemHandle", "cuIpcCloseMemHandle"},
    {"external memory object", "cudaDestroyExternalMemory", "cuDestroyExternalMemory"},
    {"external semaphore", "cudaDestroyExternalSemaphore", "cuDestroyExternalSemaphore"},
}};

// What one stack created and the program never released.
struct Remains {
  Object first;
  uint64_t last_call = 0;
  uint64_t count = 0;
  uint64_t reclaimed = 0;
  uint64_t bytes = 0;

  void Add(const Object& object, bool by_reset) {
    if (count++ == 0 || object.creation.number < first.creation.number) first = object;
    last_call = std::max(last_call, object.creation.number);
    reclaimed += by_reset ? 1 : 0;
    bytes += object.bytes;
  }
};

// One line can make several kinds of call from one stack where the compiler has merged them.
using Origin = std::pair<uint64_t, const pb::Api*>;
Origin OriginOf(const Object& object) { return {object.creation.stack.Key(), object.creation.api}; }

class Leaks : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    for (const auto& [fate, object] : scene_.state.changes()) {
      const Site& site = scene_.sites.Of(object.creation);
      if (fate == Fate::kCreated) {
        ++created_[{site.id, object.creation.api}];
      } else if (fate == Fate::kReclaimed) {
        reclaimed_[OriginOf(object)].Add(object, true);
        reset_ = call;
      } else if (site.handle_creation && scene_.sites.Of(call).own && !scene_.sites.Of(call).handle_creation) {
        freed_with_handle_[site.id].insert(OriginOf(object));
      }
    }
    if (call.op() == pb::OP_RELEASE && call.Failed() && call.fields.result() != protocol::kUnloading) NoteRefusal(call);
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    std::map<Origin, Remains> origins = reclaimed_;
    scene_.state.objects().ForEachLive([&](const Object& object) { origins[OriginOf(object)].Add(object, false); });
    std::map<std::pair<uint32_t, const pb::Api*>, std::vector<const Remains*>> groups;
    for (const auto& [origin, remains] : origins) {
      const Site& site = scene_.sites.Of(remains.first.creation);
      groups[{site.id, site.handle_creation ? nullptr : origin.second}].push_back(&remains);
    }
    const std::string_view excuse = Excuse(outcome, report);
    for (auto& [key, group] : groups) {
      std::ranges::sort(group, {}, [](const Remains* remains) { return remains->first.creation.number; });
      report.findings.push_back(Describe(group, excuse));
    }
  }

 private:
  void NoteRefusal(const Call& call) {
    const Object* object = scene_.state.objects().MemoryAt(call.fields.handle());
    if (object == nullptr || protocol::IsSticky(call.fields.result())) return;
    refusals_.try_emplace(OriginOf(*object), call, call.fields.result());
  }

  static std::string_view Excuse(const Outcome& outcome, const Report& report) {
    if (outcome.ending == Ending::kRunning) return "the process is still running";
    if (outcome.ending != Ending::kExited) return "the process ended before it could clean up";
    if (std::ranges::any_of(report.findings, &Finding::fatal)) return "the process failed before it could clean up";
    return outcome.complete ? "" : "the trace is incomplete, so the release may be missing from it";
  }

  // A handle's insides are those that its destruction releases; a library's first handle also sets up things that stay.
  [[nodiscard]] uint64_t CountHandles(uint32_t site, const std::vector<const Remains*>& group) const {
    if (const auto freed = freed_with_handle_.find(site); freed != freed_with_handle_.end()) {
      uint64_t count = UINT64_MAX;
      for (const Origin& origin : freed->second) {
        const auto found =
            std::ranges::find(group, origin, [](const Remains* remains) { return OriginOf(remains->first); });
        count = std::min(count, found != group.end() ? (*found)->count : 0);
      }
      return count;
    }
    // None was ever destroyed. The allocation made last belongs to the last handle, so its stack ran once for each.
    const Remains* last =
        std::ranges::max(group, {}, [](const Remains* r) { return std::pair(r->bytes != 0, r->last_call); });
    return last->first.resource == pb::RESOURCE_MODULE ? 0 : last->count;
  }

  [[nodiscard]] Finding Describe(const std::vector<const Remains*>& group, std::string_view excuse) const {
    // Where the user's code and a library's share a site, the user's part is the one to show.
    const auto is_own = [&](const Remains* remains) { return !scene_.sites.Of(remains->first.creation).installed(); };
    const auto own = std::ranges::find_if(group, is_own);
    const Object& first = (own != group.end() ? *own : group.front())->first;
    const Site& site = scene_.sites.Of(first.creation);
    Finding finding = Blame(scene_, Kind::kLeak, Severity::kError, first.creation);
    finding.count = 0;
    uint64_t reclaimed = 0;
    for (const Remains* remains : group) {
      if (own != group.end() && !is_own(remains)) continue;
      finding.count += remains->count;
      finding.bytes += remains->bytes;
      reclaimed += remains->reclaimed;
      AddTest(scene_.sites.Of(remains->first.creation), finding.tests);
    }
    const bool all_reclaimed = reclaimed == finding.count;
    const std::string size = finding.bytes != 0 ? Format(" ({})", Bytes(finding.bytes)) : "";
    const Words& words = kWords[first.resource];

    const uint64_t handles = site.handle_creation ? CountHandles(site.id, group) : 0;
    if (handles != 0) {
      finding.evidence.push_back(Format("the library holds {}{} for them", Count(finding.count, "CUDA object"), size));
      finding.count = handles;
      finding.api = site.entry;
      finding.resource = "library-handle";
      finding.message = Format("{} from {} never destroyed", Count(handles, "handle"), site.entry);
      finding.advice = "destroy each handle, or make one and reuse it";
    } else {
      finding.resource = ResourceName(first.resource);
      finding.message = Format("{}{} from {} never released", Count(finding.count, words.noun), size, finding.api);
      finding.advice = Format("call {} on every path, best from a destructor",
                              first.creation.api->driver() ? words.driver : words.runtime);
      const auto created = created_.find({site.id, first.creation.api});
      if (created != created_.end() && created->second > finding.count && !site.handle_creation) {
        finding.evidence.push_back(Format("this site made {}, and the others were released", created->second));
      }
      if (site.installed() && excuse.empty()) excuse = "installed code keeps pools and caches until the end";
    }
    if (const auto refusal = refusals_.find(OriginOf(first)); refusal != refusals_.end()) {
      const auto& [call, result] = refusal->second;
      finding.evidence.push_back(
          Format("{} tried, and failed with {}", CallAt(scene_, call), ErrorName(result, call.api->driver())));
      finding.related.push_back(Relate(scene_, "refused-release", call));
    }
    if (reclaimed != 0) {
      finding.evidence.push_back(
          Format("{} reclaimed {}", CallAt(scene_, reset_), all_reclaimed ? "what was left" : "some"));
      finding.related.push_back(Relate(scene_, "reclaimed", reset_));
    }
    if (all_reclaimed) finding.severity = Severity::kWarning;
    if (!excuse.empty()) {
      finding.severity = Severity::kNote;
      finding.evidence.emplace_back(excuse);
      finding.advice.clear();
    }
    return finding;
  }

  std::map<std::pair<uint32_t, const pb::Api*>, uint64_t> created_;  // by site
  std::map<Origin, Remains> reclaimed_;
  CallRef reset_;
  std::map<uint32_t, std::set<Origin>> freed_with_handle_;  // by site
  std::map<Origin, std::pair<CallRef, uint32_t>> refusals_;
};

}  // namespace

std::unique_ptr<Check> CheckLeaks(const Scene& scene) { return std::make_unique<Leaks>(scene); }

}  // namespace culprit
