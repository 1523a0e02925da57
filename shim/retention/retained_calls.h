// Copies of the records that made today's objects and graphs, so that a trace can drop its old calls and still show
// them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "shim/api/api.h"
#include "shim/protocol/object_key.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

struct KeptCall {
  // Changes are kept by what they bring in, so that a program which edits a graph at every step keeps few.
  using ChangeKey = std::tuple<Op, wire::NodeKind, uint32_t /*kernel*/, uint64_t /*event*/, bool /*unknowable*/>;
  using Changes = std::map<ChangeKey, std::shared_ptr<KeptCall>>;

  uint32_t tid = 0;
  uint32_t context = 0;
  Tape tape;  // empty for a graph that no call has made: one that is being captured, or a conditional node's body
  uint64_t order = 0;
  std::vector<std::shared_ptr<KeptCall>> needs;  // the calls without which this one's object would be misread
  Changes changes;                               // of an executable graph
  std::vector<uint64_t> owned_graphs;            // bodies and moved children, which end with this graph
  std::shared_ptr<KeptCall> earlier_reference;   // of a counted object: the creation that a release of this one leaves
};

class RetainedCalls {
 public:
  using Kept = std::shared_ptr<KeptCall>;
  using Key = protocol::ObjectKey;
  using Taken = std::vector<std::pair<Key, Kept>>;

  // A call that succeeded.
  struct Facts {
    const Api& api;
    const Arguments& arguments;
    uint64_t capture;  // of its stream
    uint64_t captured_graph;
    uint32_t kernel;
    const Taken& taken;  // what it released
  };

  static bool Wants(const Api& api);

  // Before a release is given its time, so that no checkpoint holds an object whose release lies before it.
  void Take(const Api& api, const Arguments& arguments, Taken& taken);
  void Restore(Taken& taken);

  void Add(const Facts& facts, Kept call);
  void AddReset(uint32_t context, const Kept& call);

  // `graph` is the one that goes with the capture, or zero.
  void AbandonCapture(uint64_t capture, uint64_t graph);

  // Writes every call that is still needed, and returns the time at which that was so.
  uint64_t WriteTo(Lane& lane);

 private:
  [[nodiscard]] Kept Find(Resource resource, uint64_t handle) const;
  Kept& NewGraph(uint64_t handle);
  void ForgetOwnedGraphs(KeptCall& graph);
  void EndCapture(const Facts& facts, Kept call);
  void AddToGraph(const Facts& facts, Kept call);
  void AddChange(const Facts& facts, Kept call);

  std::mutex mutex_;
  std::map<Key, Kept> objects_;
  std::map<uint64_t, std::vector<Kept>> captures_;
  KeptCall::Changes blind_changes_;  // to a graph that is not known
  uint64_t calls_ = 0;
};

}  // namespace culprit::shim
