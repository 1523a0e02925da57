// Why the GPU may have been refused a page, where the work did not stray to get there.
#pragma once

#include "collector/evidence/nearness.h"

namespace culprit {

// `enqueued` is the launch, copy or replay whose pointer `place` describes.
fact::BadAccess::Denial DenialOf(const ProcessModel& model, const Work& enqueued, const Nearness& place);

}  // namespace culprit
