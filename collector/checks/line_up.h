// The work that may have been running at a fault or in a hang, and the finding that names it.
#pragma once

#include <optional>
#include <vector>

#include "collector/checks/pointers.h"
#include "collector/state/suspects.h"

namespace culprit {

// Self-contained, so that it outlasts the state that it was taken from.
struct Suspect {
  Work work;
  std::optional<Work> replay;  // the graph launch that ran it
  bool marked = false;         // its graph has progress markers
  PointerVerdict pointers;

  [[nodiscard]] const Work& Enqueued() const { return replay ? *replay : work; }
};

struct LineUp {
  std::vector<Suspect> suspects;
  std::vector<StreamStatus> streams;

  // `graph_progress` tells how far the lanes of marked graphs had come; without it, every node is a suspect.
  void Add(const Scene& scene, const Frontier& frontier, const Progress& graph_progress);

  // Keeps the suspects that pass, unless none does.
  template <typename Test>
  bool Narrow(Test passes) {
    if (std::none_of(suspects.begin(), suspects.end(), passes)) return false;
    return std::erase_if(suspects, [&](const Suspect& suspect) { return !passes(suspect); }) != 0;
  }

  // A finding at the first suspect, which lists the others. It has no message yet.
  [[nodiscard]] Finding Accuse(const Scene& scene, Kind kind) const;

  // "step(int*)", "one of 3 launches", "this graph replay".
  [[nodiscard]] std::string Subject(const Scene& scene) const;
};

}  // namespace culprit
