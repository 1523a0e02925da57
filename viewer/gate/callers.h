// Tells leaks apart by the user's callers, so that one accepted leak in a buffer class does not hide all others.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// The call paths to a leak's site that go through the same functions.
struct CallerChain {
  std::vector<std::string> functions;  // innermost first, as DurableFunction gives them
  uint64_t paths = 0;                  // that differ in their lines
  std::vector<std::string> places;     // where the innermost function makes its calls
};

// Sorted by their functions. Empty for other kinds, and for a leak of a baseline that keeps no callers.
std::vector<CallerChain> CallerChains(const Finding& finding);

// For each finding of `now`, the chains by which its counterpart was not reached, or not along as many paths.
std::vector<std::vector<CallerChain>> NewCallers(const std::vector<Finding>& before, const std::vector<Finding>& now,
                                                 const std::vector<std::optional<size_t>>& counterparts);

}  // namespace culprit
