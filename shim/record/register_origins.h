// Where the values in a GPU thread's registers come from, as far as addresses go, and how an instruction changes that.
#pragma once

#include <array>
#include <cstdint>

#include "shim/record/instruction.h"

namespace culprit::shim {

// What a register holds, if it is the upper half of an address. Where two paths meet, the greater counts.
enum class Origin : uint8_t {
  kNumber,
  kArguments,  // the address of the kernel's arguments themselves
  kGiven,      // a kernel's argument, or the address of a variable
  kHanded,     // a device function's argument or result
  kLoaded,     // from memory
};

class RegisterOrigins {
 public:
  // Returns the origin of the global address that the instruction uses, if any. A predicate is taken to hold.
  Origin Apply(const Instruction& instruction);

  void Join(const RegisterOrigins& other);
  [[nodiscard]] bool AnyLoaded() const;

  // A device function's arguments and results, of which the first `pairs` of registers count.
  void Receive(unsigned pairs);
  [[nodiscard]] bool HandOnLoaded(unsigned pairs) const;

 private:
  class Sources;

  // The uniform registers follow the others. An operand may reach a few past either's last.
  static constexpr size_t kFirstUniform = 264;
  // All that is in local memory counts as one more register.
  static constexpr size_t kLocal = 2 * kFirstUniform - 1;
  std::array<Origin, kLocal + 1> origins_{};
};

}  // namespace culprit::shim
