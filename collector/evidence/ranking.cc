#include "collector/evidence/ranking.h"

#include <algorithm>
#include <functional>
#include <span>
#include <unordered_set>

#include "collector/evidence/blame.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

// How well a suspect fits an assertion, a trap, an error in a cluster or a faulting device function. None of this is
// proof: a kernel may be handed a pointer to a function, may run in another shape than its launch gives, and may call a
// namesake of another.
uint64_t Fit(const Suspect& s) {
  return (s.without_cause ? 0 : 4) + (s.outside_assertion ? 0 : 2) + (s.namesake ? 1 : 0);
}

void FollowCode(const pb::KernelsWithout& known, const FaultEvidence& evidence, std::vector<Suspect>& list) {
  const bool in_cluster = evidence.OnlyCauseKnown() && evidence.driver->has_cluster_error();
  const auto& listed = evidence.InCallee() ? evidence.driver->non_callers()
                       : in_cluster        ? known.cluster()
                       : evidence.driver   ? known.trap()
                                           : known.assertion();
  const std::unordered_set<uint32_t> kernels(listed.begin(), listed.end());
  const auto without = [&](const Suspect& s) {
    if (in_cluster && (s.work.clustered || !s.current_arguments)) return false;  // an edit can give a node clusters
    return !s.launches && kernels.contains(s.work.kernel);
  };
  if (std::ranges::all_of(list, without)) return;
  for (Suspect& suspect : list) suspect.without_cause = without(suspect);
}

void FollowAssertion(const ProcessModel& model, const Assertion& assertion, std::vector<Suspect>& list) {
  const auto outside = [&](const Suspect& s) {
    return s.current_arguments && !s.launches && assertion.LiesOutside(s.work);
  };
  const auto inside = [&](const Suspect& s) { return s.work.nature == Nature::kKernel && !outside(s); };
  const auto namesake = [&](const Suspect& s) { return assertion.HasNameOf(KernelName(model, s.work.kernel)); };
  const bool shapes_tell = std::ranges::any_of(list, inside);
  const bool names_tell = !std::ranges::all_of(list, namesake) && std::ranges::none_of(list, &Suspect::launches);
  for (Suspect& suspect : list) {
    suspect.outside_assertion = shapes_tell && outside(suspect);
    suspect.namesake = names_tell && namesake(suspect);
  }
}

void FollowCause(const ProcessModel& model, const FaultEvidence& evidence, const Assertion& assertion,
                 FaultSuspects& suspects) {
  std::vector<Suspect>& list = suspects.list;
  const bool asserted = !evidence.assertion.empty() && evidence.report && !evidence.driver;
  if (list.size() < 2 || !(asserted || evidence.OnlyCauseKnown() || evidence.InCallee())) return;
  FollowCode(model.definitions.kernels_without, evidence, list);
  if (asserted) FollowAssertion(model, assertion, list);
  const uint64_t best = Fit(*std::ranges::max_element(list, {}, Fit));
  suspects.singled_out = std::ranges::count(list, best, Fit) == 1;
}

// cuBLAS passes its kernels pointers to the host that they never follow. One that is followed is an illegal address.
void ExcuseUnknownPointers(const ProcessModel& model, FaultSuspects& suspects) {
  for (Suspect& s : suspects.list) {
    if (s.pointers.suspicion == PointerVerdict::kUnknown && model.sites.Of(s.work.call).installed()) s.pointers = {};
  }
}

// A copy is sure to touch its memory. A copy engine then gives a launch failure, which a kernel's stale pointer does
// not. Memory that was gone before the copy's call may have come back as the host's.
void FollowStaleCopies(FaultSuspects& suspects) {
  size_t copies = 0;
  for (Suspect& s : suspects.list) {
    const std::optional<Released>& memory = s.pointers.dangling;
    if (s.work.nature != Nature::kTransfer || !memory || memory->released_at < s.work.call.entered) continue;
    s.pointers.suspicion = PointerVerdict::kCopiesReleased;
    ++copies;
  }
  suspects.singled_out = copies == 1;
}

void AdmitHiddenPointers(const fact::BadAccess& alone, FaultSuspects& suspects) {
  const Nearness& first = suspects.list.front().nearness;
  const Nearness& unclaimed = suspects.unclaimed;
  const auto fits = [&](const Suspect& s) { return MayExplain(s.hidden, unclaimed, first); };
  if (std::ranges::none_of(suspects.Leaders(), fits)) return;
  Nearness& told = *suspects.access;
  told.memory.reset();
  told.access.clear_grid_reaches();
  fact::BadAccess::Hidden& hidden = *told.access.mutable_hidden();
  const bool on_host = alone.place() == fact::BadAccess::HOST;
  hidden.set_on_host(on_host);
  const bool near = on_host ? unclaimed.stray < protocol::kMappingBytes : first.IsRivalledBy(unclaimed);
  if (!unclaimed.memory || !near) return;
  *hidden.mutable_memory() = unclaimed.access.memory();
  hidden.set_distance(unclaimed.stray);
}

// Where equals would explain the address by different buffers, to accuse one, or the buffer that merely lies before
// the page or once held it, would be a guess. The first's is still mentioned if it is right beside the page.
void ExplainAddress(bool any_near, bool all_known, FaultSuspects& suspects) {
  const Nearness& first = suspects.list.front().nearness;
  const auto agrees = [&](const Suspect& s) { return IsThroughNull(first.access) || s.nearness.SamePlace(first); };
  Nearness& told = *suspects.access;
  const fact::BadAccess alone = told.access;
  const bool freed_too =
      any_near && alone.place() == fact::BadAccess::RELEASED && first.access.place() != fact::BadAccess::RELEASED;
  if (any_near && std::ranges::all_of(suspects.Leaders(), agrees)) {
    told = first;
  } else if (any_near && (first.grade == Nearness::kJustOutside || first.grade == Nearness::kGridReaches)) {
    told = {.access = first.access};
    told.access.set_pointers_unsure(true);
    told.access.clear_grid_reaches();
    if (told.access.candidate().has_pointer()) told.access.clear_candidate();
  } else if (any_near || !all_known) {
    told.access.set_pointers_unsure(true);
    if (freed_too || (any_near && alone.place() == fact::BadAccess::PAST_END)) {
      told.access.set_place(fact::BadAccess::NOWHERE);
      told.access.clear_memory();
      told.memory.reset();
    }
  }
  if (freed_too) {
    *told.access.mutable_formerly() = alone.memory();
  } else if (any_near) {
    AdmitHiddenPointers(alone, suspects);
  }
}

// A copy that touches the page stands behind nothing, unless the page is the host's: the driver may carry it out with a
// kernel of its own. Where it leads, it has no rival. A kernel that launches others may give them any pointer.
void RaiseRivals(bool on_host, FaultSuspects& suspects) {
  std::vector<Suspect>& list = suspects.list;
  const Suspect& best =
      *std::ranges::max_element(list, {}, [](const Suspect& s) { return std::pair(s.rank, ~s.nearness.distance); });
  const bool has_rivals = best.rank[0] != Nearness::kNone && best.work.RunsCode();
  for (Suspect& other : list) {
    const bool rival = has_rivals && (other.launches || best.nearness.IsRivalledBy(other.nearness) ||
                                      MayExplain(other.hidden, suspects.unclaimed, best.nearness));
    if (rival || (!on_host && CopiesPage(other.work, suspects.access->access))) other.rank = best.rank;
  }
}

void SortByRank(const ProcessModel& model, const FaultEvidence& evidence, FaultSuspects& suspects) {
  // One whose pointers are not known may be as near as any.
  const auto known = [&](const Suspect& s) {
    return s.current_arguments && s.work.nature != Nature::kUnknown && s.work.nature != Nature::kReplay &&
           ShowsPointers(model, s.work);
  };
  const bool comparable = std::ranges::all_of(suspects.list, known);
  const bool named =
      std::ranges::any_of(suspects.proofs, [](auto proof) { return proof != fact::Fault::ONLY_KERNELS_CAUSE_IT; });
  const bool by_address = suspects.access && suspects.access->access.has_place();
  // Any kernel may have read a stale pointer to a freed page from memory, and is then as likely as one that is far off.
  const bool may_be_stale =
      by_address && suspects.access->access.place() == fact::BadAccess::RELEASED && suspects.list.size() > 1;
  const auto counted = [&](const Suspect& s) {
    return comparable || (known(s) && s.nearness.grade >= Nearness::kJustOutside) ? s.nearness.grade : Nearness::kNone;
  };
  for (Suspect& s : suspects.list) {
    const auto suspicion = static_cast<uint64_t>(s.pointers.suspicion);
    // Where proof has named a kernel, a launch of it comes before work that only may hold one.
    const uint64_t code = (s.work.RunsCode() ? 1 : 0) + (named && s.work.kernel != 0 ? 1 : 0);
    if (by_address && s.without_cause) {
      s.rank = {};
    } else if (by_address) {
      const Nearness::Grade grade = may_be_stale && counted(s) == Nearness::kFarOutside ? Nearness::kNone : counted(s);
      const bool by_distance = grade > Nearness::kFarOutside;
      const bool nothing_near = !named && !may_be_stale && known(s) && s.nearness.grade == Nearness::kNone;
      const uint64_t distance = nothing_near ? UINT64_MAX : by_distance ? s.nearness.distance : 0;
      s.rank = {grade, ~distance, code};
    } else if (evidence.report || evidence.driver) {
      s.rank = {Fit(s), suspicion, code};
    } else {
      // A dump ends the process soon after the fault, so without a report the newest work is the likeliest.
      s.rank = {s.work.kernel != 0 ? 1U : 0U, suspicion, s.Enqueued().call.number};
    }
  }
  if (by_address && !suspects.list.empty()) RaiseRivals(evidence.driver->on_host(), suspects);
  const auto own = [&](const Work& work) { return !model.sites.Of(work.call).installed() || IsOwnKernel(model, work); };
  // Among equals even the pointers from before an edit count, since most nodes keep theirs. Then a graph's nodes come
  // first, since the finding is then put at their replay, which may hold several. A short list should not lose the
  // user's one kernel among a framework's hundreds.
  std::ranges::stable_sort(suspects.list, std::greater(), [&](const Suspect& s) {
    return std::tuple(s.rank, s.nearness.grade, s.replay.has_value(), ~s.nearness.distance, own(s.work));
  });
  if (suspects.list.empty()) return;
  // A node that is in flight in several replays meets its fault in the first.
  for (Suspect& other : std::span(suspects.list).first(suspects.Tied())) {
    Suspect& first = suspects.list.front();
    if (other.work.call.number == first.work.call.number && other.Enqueued().call.number < first.Enqueued().call.number)
      std::swap(first, other);
  }
  const bool nearest = by_address && suspects.list.front().rank[0] != Nearness::kNone;
  if ((named && suspects.list.size() == 1) || (nearest && suspects.Tied() == 1)) suspects.singled_out = true;
  if (by_address) ExplainAddress(counted(suspects.list.front()) != Nearness::kNone, comparable, suspects);
}

}  // namespace

void Rank(const ProcessModel& model, const FaultEvidence& evidence, const Assertion& assertion,
          FaultSuspects& suspects) {
  const uint32_t code = evidence.report ? evidence.report->result : 0;
  FollowCause(model, evidence, assertion, suspects);
  if (code == protocol::kAssert || code == protocol::kLaunchFailure) ExcuseUnknownPointers(model, suspects);
  if (evidence.code() == protocol::kLaunchFailure && !evidence.driver && !evidence.dump) FollowStaleCopies(suspects);
  SortByRank(model, evidence, suspects);
}

}  // namespace culprit
