// What tells one null pointer from another: some cannot be meant, and some are plainly optional.
#pragma once

#include <vector>

#include "collector/evidence/suspects.h"

namespace culprit {

// An elementwise kernel of PyTorch's follows each pointer in its array of operands. So one that is no address explains
// a page near null better than any null argument does.
Nearness NearnessOfNullOperand(const ProcessModel& model, const Work& work, const fact::BadAccess& access);

// Whether each null argument that fits the page is installed code's, or has done no harm in work that was seen to
// finish.
bool NullsSeemOptional(const ProcessModel& model, const std::vector<Suspect>& suspects);

}  // namespace culprit
