// What changed between two runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer/gate/judge.h"

namespace culprit {

struct Difference {
  Verdict after;                  // judged with the earlier run as its baseline
  std::vector<size_t> added;      // indices of the later run's findings
  std::vector<size_t> remaining;  // likewise
  std::vector<Finding> fixed;     // of the earlier run
  uint64_t waited_before_ns = 0;  // in hidden syncs
  uint64_t waited_after_ns = 0;
  std::vector<std::string> caveats;
};

// Findings below the least severity count only towards the time lost.
Difference Compare(Report before, Report after, const Settings& settings, Severity least);

}  // namespace culprit
