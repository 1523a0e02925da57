// A race gives a kernel wrong indices, and the fault or hang that follows looks like a mistake in that kernel.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "collector/evidence/kernel_races.h"
#include "collector/evidence/suspects.h"

namespace culprit {

class RacedWork {
 public:
  void Add(const KernelRaces::Use& earlier, const KernelRaces::Use& later);

  // Tells each kernel among the suspects which race can have spoiled what it reads, also by way of other work.
  void Mark(const ProcessModel& model, std::span<Suspect> suspects) const;

 private:
  // The newest, by their calls' numbers, each with the call at which its race is reported.
  std::map<uint64_t, CallRef> victims_;
};

}  // namespace culprit
