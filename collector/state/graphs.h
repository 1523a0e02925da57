// What graphs and executable graphs hold.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "collector/state/streams.h"

namespace culprit {

struct Graph {
  // What each stream contributed to the capture. Nodes added by hand form a branch with the id zero.
  std::vector<Stream> branches;
  bool captured = false;  // and nothing else, so the branches hold all of its work

  template <typename Visit>
  void ForEachNode(Visit visit) const {
    for (const Stream& branch : branches) branch.work.ForEach(0, UINT64_MAX, visit);
  }
};

class Graphs {
 public:
  void JoinCapture(uint64_t capture, uint32_t stream);
  void EndCapture(uint64_t capture, const Call& call, Streams& streams);

  // Takes in a successful call.
  void Apply(const Call& call);

  [[nodiscard]] std::shared_ptr<const Graph> Executable(uint64_t handle) const;

 private:
  struct Entry {
    std::shared_ptr<Graph> graph;
    uint64_t made = 0;  // call number
    bool edited = false;
  };

  Graph& Writable(uint64_t handle, uint64_t call);
  [[nodiscard]] std::shared_ptr<Graph> Contents(uint64_t handle) const;

  std::map<uint64_t, std::vector<uint32_t>> captures_;
  std::unordered_map<uint64_t, Entry> graphs_;
  std::unordered_map<uint64_t, Entry> executables_;
  uint64_t last_blind_edit_ = 0;  // a call that changed a node without naming its graph
};

}  // namespace culprit
