// The driver's line on a failed assertion: "FILE:LINE: FUNCTION: block: [X,Y,Z], thread: [X,Y,Z] Assertion `..`
// failed."
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "collector/state/work.h"

namespace culprit {

// What the line does not give is empty or zero, which fits every launch.
struct Assertion {
  explicit Assertion(const std::string& text);

  // Whether the launch is known to have no such block, or no such thread.
  [[nodiscard]] bool LiesOutside(const Work& launch) const;

  std::string function;
  std::array<uint32_t, 6> indices{};  // of the block, then of the thread
};

}  // namespace culprit
