// Which work can have been running, given how far the streams had come.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "collector/state/streams.h"

namespace culprit {

// The ticket up to which the stream with this id had finished.
using Progress = std::function<uint64_t(uint32_t)>;

struct Frontier {
  const Stream* stream = nullptr;
  uint64_t finished = 0;
  std::vector<const Work*> running;  // possibly; oldest first
  uint64_t not_started = 0;
};

// Only work whose call was entered up to `until` counts.
Frontier FindFrontier(const Stream& stream, const Progress& progress, uint64_t until);

}  // namespace culprit
