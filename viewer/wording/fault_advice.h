// What to do about a device fault.
#pragma once

#include <string>

#include "collector/report/report.h"

namespace culprit {

inline bool Trapped(const fact::Fault& facts) { return facts.access().cause() == fact::BadAccess::TRAP; }

std::string NextStep(const fact::Fault& facts, const Finding& finding);

// Of a fault that only a GPU dump tells of.
std::string NextStepAfterDump(const fact::Fault& facts, const Finding& finding);

}  // namespace culprit
