// Named ranges, as in pb::Range. A range alone starts no trace: those that are open when a thread makes its first CUDA
// call are written then.
#pragma once

#include <cstdint>
#include <string_view>

#include "shim/transport/definitions.h"

namespace culprit::shim {

inline constexpr size_t kMaxRangeNameBytes = 1024;

void OpenRange(uint64_t id, const void* domain, std::string_view name);
void CloseRange(uint64_t id, const void* domain);

void WriteEarlyRanges(Lane& lane, Definitions& definitions);

// In a forked child.
void AbandonEarlyRanges();

}  // namespace culprit::shim
