// An overrun of a pool's block lands in the next one, and nothing faults until some other kernel reads the damage.
#pragma once

#include "collector/evidence/model.h"

namespace culprit {

// The latest kernel of the user's own, shortly before this work, that was given a block right next to one of this
// work's. Null if there is none.
const Work* OwnKernelBeside(const ProcessModel& model, const Work& victim);

}  // namespace culprit
