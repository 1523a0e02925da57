// Where the values in a GPU thread's registers come from, as far as addresses go, and how an instruction changes that.
#pragma once

#include <array>
#include <cstdint>

#include "shim/record/instruction.h"

namespace culprit::shim {

// What a register holds, if it is the upper half of an address. Where two paths meet, the greater counts.
enum class Origin : uint8_t {
  kNumber,
  kGiven,   // a kernel's argument, or the address of a variable
  kHanded,  // a device function's argument or result
  kLoaded,  // from memory
};

class RegisterOrigins {
 public:
  // Returns the origin of the global address that the instruction uses, if any. A predicate is taken to hold.
  Origin Apply(const Instruction& instruction, unsigned architecture);

  void Join(const RegisterOrigins& other);

  // A device function's arguments and results, of which the first `pairs` of registers count.
  void Receive(unsigned pairs);
  [[nodiscard]] bool HandOnLoaded(unsigned pairs) const;

 private:
  class Sources;

  // The uniform registers follow the others. An operand may reach a few past either's last.
  static constexpr size_t kFirstUniform = 264;
  std::array<Origin, 2 * kFirstUniform> origins_{};
};

}  // namespace culprit::shim
