// The addresses of local and shared memory, which a far index can leave or enter. NOT DOCUMENTED.
//
// Driver 580.178 on an H100 and an H200 keeps both in 8 GiB that it reserves at its start, so the program's buffers
// come to lie below them. The stacks end at a multiple of 32 MiB, and shared memory begins at one of 4 GiB. No function
// says at which, so this proves nothing: it only decides which causes a finding names.
// tests/gpu/programs/causes.cu plants these faults.
#pragma once

#include <cstdint>
#include <optional>

#include "collector/report/facts.pb.h"

namespace culprit {

// A thread's stack lies at the end of a window of this size, and each block's shared variables at the start of one.
inline constexpr uint64_t kWindowBytes = uint64_t{16} << 20;
inline constexpr uint64_t kSharedAlignment = uint64_t{4} << 30;

// These bounds are what no GPU exceeds.
constexpr bool MayBeOfCluster(uint64_t address) { return address % kSharedAlignment < 16 * kWindowBytes; }
constexpr bool MayBeSharedVariable(uint64_t address) { return address % kWindowBytes < uint64_t{256} << 10; }
constexpr bool MayBeLocalVariable(uint64_t address) { return ~address % kWindowBytes < uint64_t{1} << 20; }

// `gap` is the page's distance from the last known memory before it.
inline std::optional<fact::BadAccess::Edge> EdgeOfWindow(uint64_t page, uint64_t gap) {
  constexpr uint64_t kFarthest = uint64_t{8} << 30;
  constexpr uint64_t kStackAlignment = 2 * kWindowBytes;
  constexpr uint64_t kEdgeBytes = uint64_t{64} << 10;
  if (gap > kFarthest) return std::nullopt;
  if (page % kStackAlignment < kEdgeBytes) return fact::BadAccess::BEHIND_STACK;
  if (page % kSharedAlignment >= kSharedAlignment - kEdgeBytes) return fact::BadAccess::BEFORE_SHARED;
  return std::nullopt;
}

}  // namespace culprit
