#include "collector/evidence/nearest.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "collector/dump/cubin.h"
#include "collector/evidence/null_pointers.h"
#include "collector/report/bad_access.h"

namespace culprit {
namespace {

using fact::BadAccess;

BadAccess::Candidate AsCandidate(const BadAccess& access, uint64_t bytes) {
  BadAccess::Candidate candidate;
  candidate.set_bytes(bytes);
  candidate.set_place(access.place());
  candidate.set_distance(access.distance());
  if (access.has_pointer()) *candidate.mutable_pointer() = access.pointer();
  return candidate;
}

// The last one added is named, and the others are counted.
void AddCandidate(BadAccess::Candidate candidate, bool grid_reaches, BadAccess& access) {
  if (access.has_candidate()) access.set_more_candidates(access.more_candidates() + 1);
  *access.mutable_candidate() = std::move(candidate);
  if (!grid_reaches) access.clear_grid_reaches();
}

// Sorts `all`, the most telling first, and gives that one if it has a grade.
Nearness SortAndPick(std::vector<Nearness>& all) {
  std::ranges::stable_sort(all, std::greater(), &Nearness::Weight);
  return all.empty() || all.front().grade == Nearness::kNone ? Nearness{} : all.front();
}

// `all` has the most telling first.
void AddRivals(const std::vector<Nearness>& all, Nearness& best) {
  std::set<uint64_t> seen = {best.memory->handle};
  for (const Nearness& other : all | std::views::reverse) {
    const bool may_be_reached = best.grade == Nearness::kGridReaches && other.unsized && other.distance < best.distance;
    if (other.memory && (best.IsRivalledBy(other) || may_be_reached) && seen.insert(other.memory->handle).second)
      AddCandidate(AsCandidate(other.access, other.memory->bytes), other.access.grid_reaches(), best.access);
  }
}

Nearness NearestPointer(const ProcessModel& model, const Work& work, uint64_t enqueued, const BadAccess& access,
                        bool on_host) {
  std::vector<Nearness> all = NearnessOfPointers(model, work, enqueued, access, on_host);
  if (all.empty()) return {};
  Nearness best = SortAndPick(all);
  if (best.memory && work.RunsCode()) AddRivals(all, best);
  for (const Nearness& other : all | std::views::drop(1)) {
    if (IsThroughNull(best.access) && other.SamePlace(best)) *best.access.add_other_nulls() = other.access.pointer();
  }
  NameMemory(model, best);
  best.stray = std::ranges::min_element(all, {}, &Nearness::stray)->stray;
  return best;
}

Nearness NearestVariable(const ProcessModel& model, const Work& work, uint64_t report_ns, const BadAccess& access) {
  std::vector<Nearness> all;
  const auto [first, end] = model.definitions.used_variables.equal_range({report_ns, work.kernel});
  for (const auto& [key, variable] : std::ranges::subrange(first, end)) {
    BadAccess& found = all.emplace_back(NearnessOfVariable(variable, access)).access;
    *found.mutable_candidate() = AsCandidate(found, variable.bytes());
    found.mutable_candidate()->set_variable(variable.name());
  }
  Nearness best = SortAndPick(all);
  if (best.grade == Nearness::kNone) return best;
  best.access.mutable_candidate()->set_variable(SourceName(best.access.candidate().variable()));
  const auto is_rival = [&](const Nearness& other) { return best.IsRivalledBy(other); };
  best.access.set_more_candidates(static_cast<uint64_t>(std::ranges::count_if(all | std::views::drop(1), is_rival)));
  return best;
}

bool IsOverrun(BadAccess::Place place) {
  return place == BadAccess::PAST_END || place == BadAccess::BEFORE_START || IsWrapped(place);
}

Nearness Combine(const Nearness& pointer, const Nearness& variable, const Nearness& alone) {
  if (variable.grade == Nearness::kNone || pointer.grade == Nearness::kWithin) return pointer;
  if (variable.grade == Nearness::kWithin) return variable;
  // At the very same distance the pointer leads into the variable.
  const bool pointer_suffices =
      pointer.grade >= variable.grade && (pointer.distance == variable.distance ||
                                          (pointer.distance < variable.distance && !pointer.IsRivalledBy(variable)));
  if (pointer_suffices) return pointer;
  Nearness rival = pointer.grade != Nearness::kNone ? pointer : alone;
  if (!IsOverrun(rival.access.place())) {
    // That the page is the host's or was freed tells more than a variable far from it.
    return variable.grade > Nearness::kFarOutside || rival.access.place() == BadAccess::NOWHERE ? variable : pointer;
  }
  AddCandidate(variable.access.candidate(), false, rival.access);
  rival.access.set_more_candidates(rival.access.more_candidates() + variable.access.more_candidates());
  if (variable.TellsMoreThan(rival))
    std::tie(rival.grade, rival.distance) = std::tie(variable.grade, variable.distance);
  return rival;
}

}  // namespace

Nearness NearestOf(const ProcessModel& model, const Work& work, uint64_t enqueued, const pb::FaultReport& report,
                   const fact::BadAccess& access, const Nearness& alone) {
  if (Nearness operand = NearnessOfNullOperand(model, work, access); operand.grade != Nearness::kNone) return operand;
  const Nearness pointer = NearestPointer(model, work, enqueued, access, report.on_host());
  const Nearness variable = NearestVariable(model, work, report.time_ns(), access);
  Nearness nearest = Combine(pointer, variable, alone);
  nearest.stray = std::min(pointer.stray, variable.stray);
  return nearest;
}

}  // namespace culprit
