// The first number of each pair in pb::Call::arguments.
#pragma once

#include <cstdint>

namespace culprit::protocol {

constexpr uint64_t KeyOfArgument(uint64_t index) { return 2 * index; }
constexpr uint64_t KeyInStruct(uint64_t index, uint64_t offset) { return offset / 8 << 16 | (2 * index + 1); }

constexpr bool IsInStruct(uint64_t key) { return key % 2 != 0; }
constexpr uint64_t ArgumentIndex(uint64_t key) { return (key & 0xffff) / 2; }
constexpr uint64_t OffsetInStruct(uint64_t key) { return (key >> 16) * 8; }

}  // namespace culprit::protocol
