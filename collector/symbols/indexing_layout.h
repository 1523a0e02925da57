// PyTorch's indexing kernels take a closure that begins with a table of sizes and strides. Most of that table is unset,
// and so holds the pointers of earlier calls; the real ones lie behind it.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

#include "collector/symbols/patterns.h"

namespace culprit::libraries {

struct IndexingLayout {
  uint64_t table_bytes;
  uint32_t pointers;  // a bit for each word behind the table; the lowest two are never null

  [[nodiscard]] bool HasPointerAt(uint64_t offset) const {
    const uint64_t word = (offset - table_bytes) / 8;
    return word < 32 && (pointers >> word & 1) != 0;
  }
  [[nodiscard]] uint64_t SecondPointer() const { return table_bytes + 8 * std::countr_zero(pointers & (pointers - 1)); }
};

// As recorded of PyTorch 2.11.
inline std::optional<IndexingLayout> IndexingLayoutOf(std::string_view kernel) {
  constexpr uint64_t kForTwo = 504;
  constexpr uint64_t kForThree = 608;
  // The result, the source, a count, and an array of 25 index tensors whose rest is null.
  if (Matches(kernel, {"*::index_elementwise_kernel<*::gpu_index_kernel<*"})) return {{kForThree, 0xffffffb}};
  if (Matches(kernel, {"*::index_elementwise_kernel<*::cuda_take_put_kernel<*"})) return {{kForTwo, 0b11}};
  if (Matches(kernel, {"*::_cuda_scatter_gather_internal_kernel<*"})) return {{kForThree, 0b1001001}};
  if (Matches(kernel, {"*::_cuda_scatter_fill_internal_kernel<*"})) return {{kForTwo, 0b1001}};
  return std::nullopt;
}

}  // namespace culprit::libraries
