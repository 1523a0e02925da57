// Where a pointer to local or shared memory leads when it leaves that memory's addresses. NOT DOCUMENTED.
//
// Driver 580.178 on an H100 and an H200 keeps both in 8 GiB that it reserves at its start, so the program's buffers
// come to lie below them. The stacks end at a multiple of 32 MiB, and shared memory begins at one of 4 GiB. No function
// says at which, so this proves nothing: it only keeps a distant buffer from being accused.
// tests/gpu/programs/causes.cu plants both faults.
#pragma once

#include <cstdint>
#include <optional>

#include "collector/report/facts.pb.h"

namespace culprit {

// `gap` is the page's distance from the last known memory before it.
inline std::optional<fact::BadAccess::Edge> EdgeOfWindow(uint64_t page, uint64_t gap) {
  constexpr uint64_t kFarthest = uint64_t{8} << 30;
  constexpr uint64_t kStackAlignment = uint64_t{32} << 20;
  constexpr uint64_t kSharedAlignment = uint64_t{4} << 30;
  constexpr uint64_t kEdgeBytes = uint64_t{64} << 10;
  if (gap > kFarthest) return std::nullopt;
  if (page % kStackAlignment < kEdgeBytes) return fact::BadAccess::BEHIND_STACK;
  if (page % kSharedAlignment >= kSharedAlignment - kEdgeBytes) return fact::BadAccess::BEFORE_SHARED;
  return std::nullopt;
}

}  // namespace culprit
