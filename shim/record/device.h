// What the driver is asked about a context and its memory.
#pragma once

#include <cstdint>

#include "shim/progress/streams.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

// Records the context's device. It stays undescribed if it is not alive. `member` is one of its streams, or null.
void DescribeContext(Context& context, CUstream member, Streams& streams, Definitions& definitions);

// How far the symbol or imported mapping at this address reaches; zero if the driver does not say.
uint64_t BytesFrom(uint64_t address);

}  // namespace culprit::shim
