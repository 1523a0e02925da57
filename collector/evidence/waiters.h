// The host threads that are waiting for the GPU, and for how long they have seen no progress.
#pragma once

#include <cstdint>
#include <vector>

#include "collector/state/state.h"

namespace culprit {

// For a call that may compile code or pin memory, and is merely slow.
inline constexpr uint64_t kPatienceForSlowCalls = 60;

struct Waiter {
  const Call* call;
  uint64_t stuck_ns;                   // at the watch's time
  std::vector<const Stream*> streams;  // those that hold it; none if it is stuck inside the driver
  uint64_t patience = 1;               // it counts as hung after this many times the usual wait
};

// The one that says most comes first.
std::vector<Waiter> FindWaiters(const State& state, const std::vector<const Call*>& open_calls, const pb::Watch& watch);

}  // namespace culprit
