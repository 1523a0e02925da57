#pragma once

#include "shim/progress/stream.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

// Records the device of the calling thread's current context.
void DescribeContext(Context& context, Definitions& definitions);

}  // namespace culprit::shim
