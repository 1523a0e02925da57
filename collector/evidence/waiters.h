// The host threads that are waiting for the GPU, and for how long they have seen no progress.
#pragma once

#include <cstdint>
#include <vector>

#include "collector/state/state.h"

namespace culprit {

struct Waiter {
  const Call* call;
  uint64_t stuck_ns;                   // at the watch's time
  std::vector<const Stream*> streams;  // those that hold it
};

// The one that says most comes first.
std::vector<Waiter> FindWaiters(const State& state, const std::vector<const Call*>& open_calls, const pb::Watch& watch);

}  // namespace culprit
