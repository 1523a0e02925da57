// Pairs the findings of two runs.
#pragma once

#include <optional>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// For each finding of `now`, the index of its counterpart in `before`. A counterpart is given twice only where a site
// has lost its lines, and so has fallen apart into one finding for each of its addresses.
std::vector<std::optional<size_t>> Counterparts(const std::vector<Finding>& before, const std::vector<Finding>& now);

}  // namespace culprit
