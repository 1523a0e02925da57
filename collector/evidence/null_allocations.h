// The allocations in the user's own code that left a null pointer: those that failed, and those of no bytes.
#pragma once

#include <map>

#include "collector/evidence/model.h"
#include "collector/report/report.h"

namespace culprit {

class NullAllocations {
 public:
  void OnExit(const ProcessModel& model, const Call& call);

  // Names one that came before `time`, and counts the other lines. Nothing ties it to the pointer that faulted.
  void AddTo(const ProcessModel& model, uint64_t time, Finding& finding) const;

 private:
  struct Allocation {
    CallRef call;
    uint32_t result;
  };

  std::map<uint32_t, Allocation> by_site_;  // the first that failed, or else the first
};

}  // namespace culprit
