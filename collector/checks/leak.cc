// What was created and never released.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "collector/checks/check.h"
#include "collector/evidence/test_names.h"

namespace culprit {
namespace {

// What one stack created and the program never released.
struct Remains {
  Object first;
  uint64_t last_call = 0;
  uint64_t count = 0;
  uint64_t reclaimed = 0;
  uint64_t bytes = 0;
  std::vector<CallRef> in_tests;  // a test with parameters has one stack for all of them

  void Add(const Object& object, bool by_reset) {
    if (count++ == 0 || object.creation.number < first.creation.number) first = object;
    last_call = std::max(last_call, object.creation.number);
    reclaimed += by_reset ? 1 : 0;
    bytes += object.bytes;
    if (object.creation.test != nullptr && (in_tests.empty() || in_tests.back().test != object.creation.test))
      in_tests.push_back(object.creation);
  }
};

// One line can make several kinds of call from one stack where the compiler has merged them.
using Origin = std::pair<uint64_t, const pb::Api*>;
Origin OriginOf(const Object& object) { return {object.creation.stack.Key(), object.creation.api}; }

using Excuse = std::optional<fact::Leak::Excuse>;

class Leaks : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    for (const auto& [fate, object] : model_.state.changes()) {
      const Site& site = model_.sites.Of(object.creation);
      if (fate == Fate::kCreated) {
        ++created_[{site.id, object.creation.api}];
      } else if (fate == Fate::kReclaimed) {
        if (object.resource == pb::RESOURCE_CONTEXT && EndsOwnContext(call)) continue;
        reclaimed_[OriginOf(object)].Add(object, true);
        reset_ = call;
      } else if (site.handle_creation && model_.sites.Of(call).own && !model_.sites.Of(call).handle_creation) {
        freed_with_handle_[site.id].insert(OriginOf(object));
      }
    }
    if (call.op() == pb::OP_RELEASE && call.Failed() && call.fields.result() != protocol::kUnloading) NoteRefusal(call);
    if (call.op() == pb::OP_HOST_FUNCTION && !model_.sites.Of(call).installed()) host_function_ = call;
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    std::map<Origin, Remains> origins = reclaimed_;
    model_.state.objects().ForEachLive([&](const Object& object) { origins[OriginOf(object)].Add(object, false); });
    std::map<std::pair<uint32_t, const pb::Api*>, std::vector<const Remains*>> groups;
    for (const auto& [origin, remains] : origins) {
      const Site& site = model_.sites.Of(remains.first.creation);
      groups[{site.id, site.handle_creation ? nullptr : origin.second}].push_back(&remains);
    }
    const Excuse excuse = ExcuseOf(outcome);
    for (auto& [key, group] : groups) {
      std::ranges::sort(group, {}, [](const Remains* remains) { return remains->first.creation.number; });
      report.findings.push_back(Describe(group, excuse));
    }
  }

 private:
  // cuCtxDetach is recorded as a reset, since it ends its context only with the last attachment.
  static bool EndsOwnContext(const CallRef& call) {
    return call.op() == pb::OP_RELEASE || call.api->name() == "cuCtxDetach";
  }

  void NoteRefusal(const Call& call) {
    const Object* object = model_.state.memory().AllocationAt(call.fields.handle());
    if (object == nullptr || protocol::IsSticky(call.fields.result())) return;
    refusals_.try_emplace(OriginOf(*object), call, call.fields.result());
  }

  static Excuse ExcuseOf(const Outcome& outcome) {
    if (outcome.ending == Ending::kRunning) return fact::Leak::RUNNING;
    if (outcome.ending != Ending::kExited) return fact::Leak::CUT_SHORT;
    if (outcome.ended_by != EndCause::kNone) return fact::Leak::FAILED;
    return outcome.complete ? Excuse() : fact::Leak::INCOMPLETE_TRACE;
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
    // A module may be all that a handle holds, but a library is loaded once for the whole process.
    const auto is_library = [](const Remains* r) {
      return r->first.resource == pb::RESOURCE_MODULE && r->first.OutlivesContext();
    };
    const Remains* last = std::ranges::max(
        group, {}, [&](const Remains* r) { return std::tuple(r->bytes != 0, !is_library(r), r->last_call); });
    return is_library(last) ? 0 : last->count;
  }

  [[nodiscard]] Finding Describe(const std::vector<const Remains*>& group, Excuse excuse) const {
    // Where the user's code and a library's share a site, the user's part is the one to show.
    const auto is_own = [&](const Remains* remains) { return !model_.sites.Of(remains->first.creation).installed(); };
    const auto own = std::ranges::find_if(group, is_own);
    const Object& first = (own != group.end() ? *own : group.front())->first;
    const Site& site = model_.sites.Of(first.creation);
    Finding finding = Blame(model_, Kind::kLeak, Severity::kError, first.creation);
    finding.count = 0;
    uint64_t reclaimed = 0;
    TestNames tests;
    tests.Add(first.creation, model_.sites);
    for (const Remains* remains : group) {
      if (own != group.end() && !is_own(remains)) continue;
      finding.count += remains->count;
      finding.bytes += remains->bytes;
      reclaimed += remains->reclaimed;
      *finding.facts.mutable_leak()->add_callers() = model_.sites.Callers(remains->first.creation);
      tests.Add(remains->first.creation, model_.sites);
      for (const CallRef& call : remains->in_tests) tests.Add(call, model_.sites);
    }
    finding.tests = tests.list();
    const bool all_reclaimed = reclaimed == finding.count;
    fact::Leak& facts = *finding.facts.mutable_leak();
    facts.set_resource(first.resource);
    facts.set_driver(first.creation.api->driver());
    facts.set_all_reclaimed(all_reclaimed);

    if (const uint64_t handles = site.handle_creation ? CountHandles(site.id, group) : 0; handles != 0) {
      facts.set_objects_in_handles(std::exchange(finding.count, handles));
      finding.api = site.entry;
      finding.resource = "library-handle";
    } else {
      finding.resource = ResourceName(first.resource);
      const auto created = created_.find({site.id, first.creation.api});
      if (created != created_.end() && created->second > finding.count && !site.handle_creation) {
        facts.set_released(created->second - finding.count);
      }
      if (site.installed() && !excuse) excuse = fact::Leak::INSTALLED_CODE;
    }
    if (const auto refusal = refusals_.find(OriginOf(first)); refusal != refusals_.end()) {
      const auto& [call, result] = refusal->second;
      *facts.mutable_refused_release() = Mention(model_, call);
      facts.set_refusal(ErrorName(result, call.api->driver()));
      facts.set_refused_in_host_function(result == protocol::kNotPermitted);
      finding.related.push_back(Relate(model_, Role::kRefusedRelease, call));
    } else if (host_function_.number > first.creation.number) {
      *facts.mutable_host_function() = Mention(model_, host_function_);
    }
    if (reclaimed != 0) {
      *facts.mutable_reset() = Mention(model_, reset_);
      finding.related.push_back(Relate(model_, Role::kReclaimed, reset_));
    }
    const bool own_context = reclaimed != 0 && EndsOwnContext(reset_);
    if (all_reclaimed && own_context && first.resource == pb::RESOURCE_MODULE && !excuse)
      excuse = fact::Leak::ENDED_WITH_CONTEXT;
    if (all_reclaimed) finding.severity = Severity::kWarning;
    if (excuse) {
      finding.severity = Severity::kNote;
      facts.set_excuse(*excuse);
    }
    return finding;
  }

  std::map<std::pair<uint32_t, const pb::Api*>, uint64_t> created_;  // by site
  std::map<Origin, Remains> reclaimed_;
  CallRef reset_;
  CallRef host_function_;                                   // the last of the user's
  std::map<uint32_t, std::set<Origin>> freed_with_handle_;  // by site
  std::map<Origin, std::pair<CallRef, uint32_t>> refusals_;
};

}  // namespace

std::unique_ptr<Check> CheckLeaks(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<Leaks>(model, options);
}

}  // namespace culprit
