// NVTX ranges. NVTX hands its calls to the library that NVTX_INJECTION64_PATH names.
#pragma once

#include "shim/transport/lane.h"

namespace culprit::shim {

// A range alone starts no trace. Those that are open when a thread makes its first CUDA call are written then.
void WriteEarlyRanges(Lane& lane);

// In a forked child.
void AbandonEarlyRanges();

}  // namespace culprit::shim
