// What a graph or an executable graph holds.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "collector/state/stream.h"

namespace culprit {

// What a replay does besides running its work.
struct GraphEffects {
  std::set<uint64_t> awaited_events;
  std::set<uint64_t> recorded_events;
  bool signals = false;         // it may tell the host how far it has come
  bool waits_unseen = false;    // it may wait for something that the trace does not show
  bool records_unseen = false;  // it may record any event

  void Add(const GraphEffects& more);
  void SetUnknown() { signals = waits_unseen = records_unseen = true; }
};

// One capture, or a run of nodes that were added by hand. Graphs that are made from one another share their parts.
struct GraphPart {
  std::vector<Stream> branches;  // what each stream contributed; nodes added by hand form one with the id zero
  bool in_ticket_order = false;  // each branch runs in the order in which it was captured

  // Every graph that has this part writes the same progress markers, so two that run at once garble them. So does one
  // that the GPU may launch at any time.
  mutable uint64_t last_executable = 0;
  mutable uint32_t last_stream = 0;
  mutable uint64_t last_ticket = 0;
  mutable bool markers_garbled = false;
};

struct Graph {
  std::vector<std::shared_ptr<GraphPart>> parts;  // with those of its children and bodies
  GraphEffects effects;
  bool all_known = true;  // the parts hold all of its work
  bool edited = false;    // the recorded arguments and events may no longer be its own, and must accuse nobody
  bool reordered = false;

  void Add(const Graph& inner);
  void AddNode(const Work& node);
  void DropRepeatedParts();

  template <typename Visit>
  void ForEachNode(Visit visit) const {
    for (const auto& part : parts) {
      for (const Stream& branch : part->branches) branch.work.ForEach(0, UINT64_MAX, visit);
    }
  }
};

}  // namespace culprit
