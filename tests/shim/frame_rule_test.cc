// The functions below are never run. Each label is a return address in code with known frame information.
#include "shim/stacks/frame_rule.h"

#include <gtest/gtest.h>

#include <tuple>

asm(R"(
  .pushsection .text
  .cfi_startproc
  nop
at_entry:
  .cfi_adjust_cfa_offset 8
  .cfi_offset rbp, -16
  nop
after_push:
  .cfi_def_cfa_register rbp
  .skip 100
after_short_gap:
  .cfi_remember_state
  .cfi_def_cfa rsp, 8
  .cfi_restore rbp
  .skip 1000
in_epilogue:
  .cfi_restore_state
  .skip 70000
after_epilogue:
  .cfi_def_cfa rsp, 4096
  nop
in_large_frame:
  .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06  # the frame's address is stored at rbp - 8
  nop
realigned:
  .cfi_def_cfa r10, 0
  nop
by_other_register:
  .cfi_endproc

  .cfi_startproc
  .cfi_personality 0x1b, at_entry
  .cfi_lsda 0x1b, at_entry
  .cfi_def_cfa_offset 48
  nop
with_handlers:
  .cfi_undefined rip
  nop
outermost:
  .cfi_endproc

  nop
without_information:
  .popsection
)");

// NOLINTNEXTLINE(modernize-avoid-c-arrays): they are labels
extern "C" const char at_entry[], after_push[], after_short_gap[], in_epilogue[], after_epilogue[], in_large_frame[],
    realigned[], by_other_register[], with_handlers[], outermost[], without_information[];

namespace culprit::shim {
namespace {

using Rule = std::tuple<FrameRule::Base, int, int>;

Rule At(const char* label) {
  const FrameRule rule = FindFrameRule(reinterpret_cast<uintptr_t>(label));
  return {rule.base, rule.offset, rule.saved_frame_pointer};
}

TEST(FrameRule, FollowsAPrologue) {
  EXPECT_EQ(At(at_entry), Rule(FrameRule::kStackPointer, 8, 0));
  EXPECT_EQ(At(after_push), Rule(FrameRule::kStackPointer, 16, -16));
  EXPECT_EQ(At(after_short_gap), Rule(FrameRule::kFramePointer, 16, -16));
}

TEST(FrameRule, AnEpilogueInTheMiddleDoesNotReachPastItself) {
  EXPECT_EQ(At(in_epilogue), Rule(FrameRule::kStackPointer, 8, 0));
  EXPECT_EQ(At(after_epilogue), Rule(FrameRule::kFramePointer, 16, -16));
  EXPECT_EQ(At(in_large_frame), Rule(FrameRule::kStackPointer, 4096, -16));
}

TEST(FrameRule, ReadsARealignedFrame) { EXPECT_EQ(At(realigned), Rule(FrameRule::kSavedAtFramePointer, -8, -16)); }

TEST(FrameRule, SkipsExceptionData) { EXPECT_EQ(At(with_handlers), Rule(FrameRule::kStackPointer, 48, 0)); }

TEST(FrameRule, EndsWhereItCannotKnow) {
  for (const char* label : {by_other_register, outermost, without_information}) {
    EXPECT_EQ(std::get<0>(At(label)), FrameRule::kEnd);
  }
}

}  // namespace
}  // namespace culprit::shim
