// The fields of a GPU instruction, from sm_70 on. NOT DOCUMENTED.
//
// NVIDIA publishes no encoding. This relies on what ptxas emits for sm_75 to sm_120. That it does is checked by
// device_code_test.cc, pointer_flow_test.cc and unread_arguments_test.cc in tests/shim, and by test_held_causes.py and
// test_device_variables.py in tests/process.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "shim/protocol/addresses.h"

namespace culprit::shim {

// By the names that nvdisasm gives them. A "U" in front marks those that work on uniform registers.
enum class Operation : uint16_t {
  kMov = 0x002,
  kCs2r = 0x005,  // mostly zeroes a pair of registers
  kSel = 0x007,
  kIadd3 = 0x010,
  kLea = 0x011,
  kLop3 = 0x012,
  kImnmx = 0x017,
  kShf = 0x019,
  kImad = 0x024,
  kImadWide = 0x025,
  kPreExit = 0x02d,  // griddepcontrol.launch_dependents
  kIadd = 0x035,
  kViadd = 0x036,
  kUmov = 0x082,
  kUsel = 0x087,
  kUiadd3 = 0x090,
  kUlea = 0x091,
  kUlop3 = 0x092,
  kUiadd3Wide = 0x097,
  kUimad = 0x0a4,
  kUimadWide = 0x0a5,
  kUldc = 0x0b9,
  kUldcIndexed = 0x0bb,
  kR2ur = 0x0ca,
  kS2r = 0x119,  // reads a special register
  kBar = 0x11d,
  kCallAbsolute = 0x143,
  kCallRelative = 0x144,
  kBra = 0x147,
  kExit = 0x14d,
  kRet = 0x150,
  kBpt = 0x15c,  // trap
  kLdg256 = 0x17e,
  kStg256 = 0x17f,
  kLd = 0x180,
  kLdg = 0x181,
  kLdc = 0x182,
  kLdl = 0x183,
  kLds = 0x184,
  kSt = 0x185,
  kStg = 0x186,
  kStl = 0x187,
  kShfl = 0x189,
  kAtom = 0x18a,
  kAtomCas = 0x18b,
  kRed = 0x18e,
  kAtomFloat = 0x1a2,
  kAtomgFloat = 0x1a3,
  kRedFloat = 0x1a6,
  kAtomg = 0x1a8,
  kAtomgCas = 0x1a9,
  kLdcu = 0x1ac,
  kLdgsts = 0x1ae,
  kUtmaldg = 0x1b4,  // copies by a tensor map
  kUtmastg = 0x1b5,
  kUtmaredg = 0x1b6,
  kUblkcp = 0x1ba,  // bulk copies
  kUblkred = 0x1bb,
  kR2urEarly = 0x1c2,  // before sm_90
};

inline constexpr size_t kOperations = 512;

constexpr bool IsBetween(Operation operation, unsigned first, unsigned last) {
  return first <= static_cast<unsigned>(operation) && static_cast<unsigned>(operation) <= last;
}
constexpr bool IsControl(Operation operation) { return IsBetween(operation, 0x140, 0x15f); }
constexpr bool UsesTextureOrSurface(Operation operation) {
  return IsBetween(operation, 0x160, 0x16d) || IsBetween(operation, 0x193, 0x1a0);
}
constexpr bool ReadsUniformRegisters(Operation operation) {
  return IsBetween(operation, 0x04a, 0x05f) || IsBetween(operation, 0x080, 0x0bf);
}
constexpr bool WritesUniformRegister(Operation operation) {
  return ReadsUniformRegisters(operation) || operation == Operation::kR2ur || operation == Operation::kLdcu ||
         IsBetween(operation, 0x1c2, 0x1c4);
}

struct ConstantOperand {
  static constexpr uint64_t kArgumentsBank = 0;
  static constexpr uint64_t kVariablesBank = 3;  // the `__constant__` variables
  static constexpr uint64_t kAddressesBank = 4;  // the addresses of the `__device__` variables

  // The driver fills the slots in front of a kernel's arguments. One has their address. cuBLAS's own code for sm_90
  // reaches them from another, which has the address of the bank.
  static constexpr bool LeadsToArguments(uint64_t offset, unsigned architecture) {
    const uint64_t slot = offset & ~uint64_t{7};
    return architecture < 90 ? slot == 0x40 : architecture < 100 ? slot == 0x198 || slot == 0xc0 : slot == 0x348;
  }

  uint64_t bank;
  uint64_t offset;
  bool indexed;  // a register is added to the offset
};

class Instruction {
 public:
  // Where the second and third source of an arithmetic instruction come from: a register, an immediate value, constant
  // memory or a uniform register.
  enum class Form : uint8_t { kRR = 1, kRI, kRC, kIR, kCR, kUR, kRU };

  // Where registers' numbers begin.
  static constexpr int kDestination = 16;
  static constexpr int kFirstSource = 24;
  static constexpr int kLowSource = 32;
  static constexpr int kHighSource = 64;

  static constexpr uint64_t kStackPointer = 1;

  // Uniform registers end at 63 before sm_100.
  static constexpr bool IsZeroRegister(uint64_t number, bool uniform) {
    return number == 255 || (uniform && number == 63);
  }

  // One that is cut off reads as zeros.
  Instruction(std::string_view code, size_t at, unsigned architecture) : architecture_(architecture) {
    if (at + protocol::kInstructionBytes > code.size()) return;
    std::memcpy(&low_, code.data() + at, sizeof low_);
    std::memcpy(&high_, code.data() + at + sizeof low_, sizeof high_);
  }

  // No field crosses the middle.
  [[nodiscard]] uint64_t Field(int first, int bits) const {
    return (first < 64 ? low_ >> first : high_ >> (first - 64)) & ((uint64_t{1} << bits) - 1);
  }
  [[nodiscard]] bool Bit(int bit) const { return Field(bit, 1) != 0; }

  [[nodiscard]] unsigned architecture() const { return architecture_; }
  [[nodiscard]] Operation operation() const { return static_cast<Operation>(Field(0, 9)); }
  [[nodiscard]] Form form() const { return static_cast<Form>(Field(9, 3)); }

  // Of a load or a store: how many registers it moves.
  [[nodiscard]] unsigned MovedWords() const {
    constexpr uint64_t kEightBytes = 5;
    const uint64_t size = Field(73, 3);
    return size < kEightBytes ? 1 : size == kEightBytes ? 2 : 4;
  }

  // How many words its constant operand may have. Only the common operations on 32 bits are told apart.
  [[nodiscard]] unsigned MostConstantWords() const {
    if (LoadsConstant() || operation() == Operation::kUldc) return MovedWords();
    return operation() <= Operation::kImad ? 1 : 2;
  }

  // Whether it is a jump, an exit or a return that has no condition.
  [[nodiscard]] bool EndsPath() const {
    const bool plain_jump = operation() == Operation::kBra && Field(32, 2) == 0;
    return (plain_jump || operation() == Operation::kExit || operation() == Operation::kRet) && form() == Form::kIR &&
           !Predicated() && Field(87, 4) == kAlways;
  }

  // Of a function that lies inside the caller's code. Code for sm_80 leaves some loops by a call that never returns.
  [[nodiscard]] bool IsInnerCall() const {
    return operation() == Operation::kCallRelative && form() == Form::kIR &&
           (!Predicated() || Distance() != protocol::kInstructionBytes);
  }

  // Under -G, each function that moves the stack pointer does so, and then traps if there is no room.
  [[nodiscard]] bool ReadsStackLimit() const { return operation() == Operation::kS2r && Field(72, 8) == 0x37; }

  // From a function that has code of its own.
  [[nodiscard]] bool IsAbsoluteReturn() const { return operation() == Operation::kRet && Bit(85); }

  // Of a relative jump or call: the bytes from the next instruction to its target.
  [[nodiscard]] int64_t Distance() const {
    const int64_t words = static_cast<int64_t>(low_) >> 34;
    return 4 * (architecture_ < 90 ? words : words * 256 + static_cast<int64_t>(Field(16, 8)));
  }

  [[nodiscard]] std::optional<uint32_t> Immediate() const {
    if (form() != Form::kRI && form() != Form::kIR) return std::nullopt;
    return static_cast<uint32_t>(Field(kLowSource, 32));
  }

  [[nodiscard]] std::optional<ConstantOperand> Constant() const {
    if ((form() != Form::kRC && form() != Form::kCR) || operation() == Operation::kBar) return std::nullopt;
    return ConstantOperand{.bank = Field(54, 5),
                           .offset = Field(operation() == Operation::kLdcu ? 37 : 38, 16),
                           .indexed = operation() == Operation::kUldcIndexed ||
                                      (LoadsConstant() && !IsZeroRegister(Field(kFirstSource, 8), false))};
  }

 private:
  static constexpr uint64_t kAlways = 7;

  [[nodiscard]] bool LoadsConstant() const { return operation() == Operation::kLdc || operation() == Operation::kLdcu; }
  [[nodiscard]] bool Predicated() const { return Field(12, 4) != kAlways; }

  uint64_t low_ = 0;
  uint64_t high_ = 0;
  unsigned architecture_;
};

}  // namespace culprit::shim
