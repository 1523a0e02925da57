// Builds graphs from captures and node calls, and executable graphs from those.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "collector/state/graph.h"
#include "collector/state/streams.h"

namespace culprit {

class Graphs {
 public:
  struct Executable {
    std::shared_ptr<const Graph> graph;
    uint64_t made = 0;                              // the number of the call
    Position last_replay;                           // each replay comes after the one before
    std::set<std::pair<uint64_t, uint32_t>> edits;  // by stack and kernel
    bool gpu_may_launch = false;
  };

  explicit Graphs(const Definitions& definitions) : definitions_(definitions) {}

  // The call is on a stream that is being captured.
  void JoinCapture(const Call& call);
  void NoteCaptured(const Call& call);
  void NoteCapturedWait(const Call& call);  // for an event that is not part of the capture
  void EndCapture(const Call& call, Streams& streams);

  // Takes in a successful call on a graph. `node` describes the node that it adds or edits, if any.
  void Apply(const Call& call, const Work& node);

  Executable* FindExecutable(uint64_t handle);
  [[nodiscard]] bool AnyCapture() const { return !captures_.empty(); }

 private:
  struct Source {
    Graph graph;
    uint64_t made = 0;
    std::vector<std::pair<uint64_t, uint64_t>> inner;  // bodies and moved children, which can still grow: handle, made
  };

  struct Capture {
    std::vector<uint32_t> streams;
    uint64_t begun = 0;
    GraphEffects effects;
    bool reordered = false;
    bool all_known = true;
  };

  // Calls that changed some graph without naming it. Each concerns all that were made before it.
  struct Blind {
    uint64_t last_edit = 0;
    uint64_t last_addition = 0;
    std::map<std::pair<uint64_t, uint32_t>, Work> kernels;  // by stack and kernel
    std::map<uint64_t, uint64_t> events;                    // with the number of the last call that set each
  };

  [[nodiscard]] Graph Contents(uint64_t handle) const;
  void ApplyBlind(uint64_t made, Graph& graph) const;
  void AddNode(const Call& call, const Work& node);
  void Edit(const Call& call, const Work& node);
  void Release(uint64_t handle, uint64_t before);

  const Definitions& definitions_;
  std::map<uint64_t, Capture> captures_;
  std::unordered_map<uint64_t, Source> graphs_;
  std::unordered_map<uint64_t, Executable> executables_;
  Blind blind_;
};

}  // namespace culprit
