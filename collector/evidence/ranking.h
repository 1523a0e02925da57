// The order of a fault's suspects, once proof has cleared all that it can.
#pragma once

#include "collector/evidence/assertion.h"
#include "collector/evidence/fault.h"

namespace culprit {

// Pointers that are near the address, or odd; an assertion's bare name, block and thread; and whose code holds the
// assertion or a trap: these change the order, and remove nobody.
void Rank(const ProcessModel& model, const FaultEvidence& evidence, const Assertion& assertion,
          FaultSuspects& suspects);

}  // namespace culprit
