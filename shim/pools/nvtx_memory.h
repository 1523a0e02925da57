// Any pool can describe its blocks with NVTX's memory extension, as it would for compute-sanitizer. Only ranges of
// addresses are understood.
#pragma once

#include <cstdint>
#include <span>

namespace culprit::shim {

// Fills the extension's table of functions, or declines.
bool ServeNvtxMemory(uint16_t version, std::span<intptr_t> slots);

}  // namespace culprit::shim
