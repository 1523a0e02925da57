// Which 64-bit values are taken for addresses of CUDA's memory.
#pragma once

#include <cstdint>

namespace culprit::protocol {

// x86-64 Linux gives out addresses above 47 bits only on request (the kernel's Documentation/arch/x86/x86_64/mm.rst).
inline constexpr uint64_t kAddressLimit = uint64_t{1} << 47;

// The driver maps memory in pieces of this size, so an overrun faults only at the end of one.
inline constexpr uint64_t kMappingBytes = uint64_t{2} << 20;

// From sm_70 on.
inline constexpr uint64_t kInstructionBytes = 16;

// In the st_other of a cubin's symbol.
inline constexpr uint8_t kKernelFlag = 0x10;

// The driver's lowest reservation starts here, as /proc/PID/maps shows in any process that has a context.
inline constexpr uint64_t kLowestAddress = uint64_t{8} << 30;

// Worth recording, and looking up among the allocations.
constexpr bool MayBeAddress(uint64_t value) { return value >= kLowestAddress && value < kAddressLimit; }

// An address even if no allocation confirms it: no count of elements or bytes on a GPU reaches a tebibyte.
constexpr bool LooksLikeAddress(uint64_t value) { return MayBeAddress(value) && value >= uint64_t{1} << 40; }

}  // namespace culprit::protocol
