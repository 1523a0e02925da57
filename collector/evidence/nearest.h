// Which of a piece of work's buffers a faulting address belongs to, and which others it may belong to.
#pragma once

#include "collector/evidence/nearness.h"

namespace culprit {

// The most telling of the work's pointers and of its kernel's variables; kNone if it has none near the address. Its
// `stray` is the least of all. `access` is the report's, and `alone` is what PlaceAddress gave for it.
Nearness NearestOf(const ProcessModel& model, const Work& work, uint64_t enqueued, const pb::FaultReport& report,
                   const fact::BadAccess& access, const Nearness& alone);

}  // namespace culprit
