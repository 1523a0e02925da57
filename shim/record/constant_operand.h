// The operand by which an instruction reads constant memory. NOT DOCUMENTED.
//
// NVIDIA publishes no encoding. This relies on what ptxas emits for sm_75 to sm_120, and
// tests/process/test_device_variables.py checks that it does.
#pragma once

#include <cstdint>
#include <optional>

#include "shim/record/cubin.h"

namespace culprit::shim {

struct ConstantOperand {
  static constexpr uint64_t kVariablesBank = 3;  // the `__constant__` variables
  static constexpr uint64_t kAddressesBank = 4;  // the addresses of the `__device__` variables

  uint64_t bank;
  uint64_t offset;
  bool indexed;  // a register is added to the offset
  bool wide;     // it is indexed, and reads eight bytes or more
};

inline std::optional<ConstantOperand> ConstantOperandAt(std::string_view code, size_t at) {
  constexpr uint64_t kLoad = 0xb82;                // LDC
  constexpr uint64_t kUniformLoad = 0x7ac;         // LDCU
  constexpr uint64_t kIndexedUniformLoad = 0xabb;  // ULDC
  constexpr uint64_t kNoRegister = 0xff;
  constexpr uint64_t kEightBytes = 5;
  const auto word = ReadAt<uint64_t>(code, at);
  const uint64_t opcode = Cubin::OpcodeOf(word);
  if (opcode >> 9 != 3 && opcode >> 9 != 5) return std::nullopt;
  const bool indexed = opcode == kIndexedUniformLoad ||
                       ((opcode == kLoad || opcode == kUniformLoad) && (word >> 24 & 0xff) != kNoRegister);
  return ConstantOperand{.bank = word >> 54 & 0x1f,
                         .offset = word >> (opcode == kUniformLoad ? 37 : 38) & 0xffff,
                         .indexed = indexed,
                         .wide = indexed && (ReadAt<uint64_t>(code, at + sizeof word) >> 9 & 7) >= kEightBytes};
}

}  // namespace culprit::shim
