// CUDA's rules of order: what a call has to wait for, and what its success tells.
//
// A rule gives an alibi (`sure`) only where CUDA's documentation promises the order. Where the order is merely likely
// it is weakened, or learnt as possible, which clears a race and proves nothing. A call that fails orders nothing, so
// the streams change only when it has returned.
#pragma once

#include <cstdint>
#include <map>

#include "collector/state/events.h"
#include "collector/state/graphs.h"
#include "collector/state/waits.h"

namespace culprit {

// What a call found in its way when it was entered.
struct Obstacles {
  uint32_t stream = 0;
  uint32_t context = 0;
  Position own_order;  // the end of its stream
  Position barrier;    // what the legacy stream's rules add to that
  Position target;     // all that it may wait for
  bool target_is_certain = true;
  std::map<uint32_t, Position> by_context;  // in place of `target`, while its thread has no context yet
};

class Ordering {
 public:
  Ordering(const Definitions& definitions, Streams& streams, Graphs& graphs, const AddressSpace& memory)
      : definitions_(definitions), streams_(streams), graphs_(graphs), memory_(memory), events_(definitions) {}

  // Also gives work its place on its stream.
  void Enter(const Call& call, Obstacles& found);

  // The shim may learn a call's stream or context only while it runs.
  void CatchUp(const Call& call, Obstacles& found);

  void Exit(const Call& call, const Obstacles& found, Blocking blocking);

  // The point that a blocked or polling call is waiting for.
  [[nodiscard]] Position TargetOf(const Call& call) const;
  [[nodiscard]] uint32_t ContextOf(const Call& call) const;

 private:
  void EnterStream(const Call& call, Obstacles& found);
  void PassBarrier(const Call& call, const Obstacles& found, Stream& stream);
  void Record(const Call& call, const Obstacles& found, Stream* stream);
  void WaitForEvent(const Call& call, Stream* stream);
  void Replay(const Call& call, Stream& stream);
  void FinishTransfer(const Call& call, const Obstacles& found, Blocking blocking);
  void SerializePeers(const Call& call);
  void RunUnknown(const Call& call, Stream* stream);

  const Definitions& definitions_;
  Streams& streams_;
  Graphs& graphs_;
  const AddressSpace& memory_;
  Events events_;
};

}  // namespace culprit
