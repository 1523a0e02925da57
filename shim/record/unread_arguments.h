// The parts of a kernel's arguments that none of its instructions reads. NOT DOCUMENTED.
//
// The arguments lie in a constant bank, at a place that the cubin gives. Code names a place there in an instruction,
// adds a register to one, or takes an address from a slot of that bank. The last two may reach any part, and so may
// code that reads a slot whose meaning is unknown.
// tests/shim/unread_arguments_test.cc checks this for sm_75 to sm_120.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shim/record/cubin.h"

namespace culprit::shim {

class UnreadArguments {
 public:
  UnreadArguments(std::string_view code, unsigned architecture, Cubin::Parameters parameters);

  // Keeps what another kernel does not read either. Returns whether that is less than before.
  bool Intersect(const UnreadArguments& other);

  // Whether either half of the eight bytes there is unread, so that the kernel cannot use them as an address. The
  // arguments' size, as the driver gives it, must be that in the cubin.
  [[nodiscard]] bool SplitsWord(uint32_t offset, uint32_t of_bytes) const;

 private:
  uint32_t bytes_ = 0;
  std::vector<bool> unread_;  // for every four bytes
};

}  // namespace culprit::shim
