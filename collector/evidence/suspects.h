// The work that may have been running at a fault or in a hang, and the finding that names it.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "collector/evidence/blame.h"
#include "collector/evidence/hidden_pointers.h"
#include "collector/evidence/nearness.h"
#include "collector/evidence/pointers.h"
#include "collector/report/report.h"

namespace culprit {

// Self-contained, so that it outlasts the state that it was taken from.
struct Suspect {
  Work work;
  std::optional<Work> replay;  // the graph launch that ran it
  bool marked = false;         // its graph has progress markers
  PointerVerdict pointers;
  bool current_arguments = true;   // false in a graph that was edited
  bool without_cause = false;      // it lacks the assertion, a trap, clusters or the call, which another may have
  bool outside_assertion = false;  // it has no such block or thread, which another suspect has
  bool namesake = false;           // its kernel has the name that the assertion gives, and another suspect has not
  bool lacks_markers = false;      // it is a node that progress markers in its graph could have cleared
  bool launches = false;           // the kernel that faulted may be one that it launched
  std::optional<CallRef> race;     // that can have spoiled what it reads
  Nearness nearness;               // by the recorded arguments, current or not
  HiddenPointers hidden = HiddenPointers::kNone;
  std::array<uint64_t, 3> rank{};  // the higher, the likelier; nothing tells equal ones apart

  [[nodiscard]] const Work& Enqueued() const { return replay ? *replay : work; }
};

struct Suspects {
  std::vector<Suspect> list;
  std::vector<StreamStatus> streams;
  std::vector<CallRef> pageable_copies;  // in their graphs
  bool singled_out = false;              // evidence points to the first one alone

  // Adds the frontier's running work; of a replay, those nodes that `progress` cannot clear.
  void Add(const ProcessModel& model, const Frontier& frontier, const GpuProgress& progress);

  // How many lead the list with the same rank.
  [[nodiscard]] size_t Tied() const;
  [[nodiscard]] std::span<const Suspect> Leaders() const { return std::span(list).first(Tied()); }

  // Whether one launch, copy or replay enqueued the first `count`.
  [[nodiscard]] bool FromOneCall(size_t count) const;

  // A finding at the first suspect, which lists the others. There must be one.
  [[nodiscard]] Finding Accuse(const ProcessModel& model, Kind kind) const;
  [[nodiscard]] fact::Suspects Facts(const ProcessModel& model) const;

  // Adds the race that can have spoiled what one of the leaders reads, if there is one.
  template <typename FaultOrHang>
  void NameRace(const ProcessModel& model, Finding& finding, FaultOrHang& facts) const {
    for (const Suspect& leader : Leaders()) {
      if (!leader.race) continue;
      *facts.mutable_race() = Mention(model, *leader.race);
      return finding.related.push_back(Relate(model, Role::kRace, *leader.race));
    }
  }

 private:
  void AddNodes(const ProcessModel& model, const Work& replay, const GpuProgress& progress);

  // Whether the site is the first suspect itself, and not the replay that ran it.
  [[nodiscard]] bool AccusesNode() const {
    return !list.front().replay || singled_out || (list.front().marked && list.size() == 1);
  }
};

}  // namespace culprit
