// How to get from one x86-64 frame to its caller, reduced from DWARF call frame information to a word that can be
// cached.
#pragma once

#include <cstdint>

namespace culprit::shim {

struct FrameRule {
  // Where the canonical frame address, the caller's stack pointer, comes from. Never zero, so a rule is never "absent".
  enum Base : uint8_t { kEnd = 1, kStackPointer, kFramePointer, kSavedAtFramePointer };

  int32_t offset = 0;
  int16_t saved_frame_pointer = 0;  // from the canonical frame address; zero if the register is unchanged
  Base base = kEnd;
  bool own = false;  // the frame is the shim's
};
static_assert(sizeof(FrameRule) == sizeof(uint64_t));

// The rule for the frame that will resume at `return_address`.
FrameRule FindFrameRule(uintptr_t return_address);

}  // namespace culprit::shim
