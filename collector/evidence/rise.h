// How a number of live objects, or their bytes, rose while the program worked.
#pragma once

#include <algorithm>
#include <cstdint>

#include "collector/evidence/holdings.h"

namespace culprit {

struct Rise {
  Object example;  // that made the last step
  Amount live;
  Amount peak;
  uint64_t steps = 0;       // new highs; a burst of creations with no launch between them is one
  uint64_t first_step = 0;  // these two count launches
  uint64_t last_step = 0;

  void Add(const Object& object, uint64_t launches) {
    live = {live.count + 1, live.bytes + object.bytes};
    if (live.count <= peak.count && live.bytes <= peak.bytes) return;
    peak = {std::max(peak.count, live.count), std::max(peak.bytes, live.bytes)};
    if (steps != 0 && launches == last_step) return;
    if (steps++ == 0) first_step = launches;
    last_step = launches;
    example = object;
  }

  void Remove(const Object& object) { live = {live.count - 1, live.bytes - object.bytes}; }

  // A pool fills early and then stays level. Growth goes on for much of the run, and into its last tenth.
  [[nodiscard]] bool GoesOn(uint64_t least_steps, uint64_t launches) const {
    return steps >= least_steps && last_step >= launches - launches / 10 && last_step - first_step >= launches / 3;
  }
};

}  // namespace culprit
