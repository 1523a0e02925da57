// Which calls a timeline shows one by one. The report of a first pass says where its findings are.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// Call numbers, both included.
struct CallWindow {
  uint64_t first = 0;
  uint64_t last = 0;
};

struct ProcessPlan {
  std::vector<CallWindow> windows;  // in order, and apart

  // What the findings name.
  std::set<uint32_t> threads;
  std::set<uint32_t> streams;
  std::set<std::string> sites;

  std::map<uint64_t, uint64_t> open_ns;  // by call: how long one that never returned was seen to last
};

// One plan for each process. The windows hold `budget` calls at most, besides those that the findings name, and lie
// around those calls and at each process's start and end.
std::vector<ProcessPlan> PlanTimeline(const Report& report, uint64_t budget);

}  // namespace culprit
