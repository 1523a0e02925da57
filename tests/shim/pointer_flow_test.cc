// Holds the reading of instructions against what the toolkit's assembler emits for flows.cu.
#include "shim/record/pointer_flow.h"

#include <gtest/gtest.h>

#include <array>
#include <initializer_list>
#include <string>

#include "shim/record/cubin.h"
#include "tests/shim/cubin_file.h"

namespace culprit::shim {
namespace {

TEST(PointerFlow, FindsTheKernelsThatFollowAKeptPointer) {
  for (const unsigned architecture : {75, 80, 90, 100, 120}) {
    const std::string image = CubinFile("flows", architecture);
    if (image.empty()) GTEST_SKIP() << "needs nvcc";
    const Cubin cubin(image);
    EXPECT_EQ(cubin.Architecture(), architecture);
    int kernels = 0;
    for (const auto& [header, name, contents] : cubin.sections()) {
      if (!name.starts_with(Cubin::kCodePrefix)) continue;
      ++kernels;
      EXPECT_EQ(FlowOf(contents, architecture).MayFollowKeptPointer(), name.starts_with(".text.follows_"))
          << name << " for sm_" << architecture;
    }
    EXPECT_EQ(kernels, architecture < 90 ? 40 : 48);
  }
}

TEST(PointerFlow, KnowsAMapAmongTheArgumentsByTheBanksAddressToo) {
  const std::string image = CubinFile("flows", 90);
  if (image.empty()) GTEST_SKIP() << "needs nvcc";
  EXPECT_FALSE(FlowOf(CodeWithSlot(image, "plain_map", 0xc0), 90).follows);
  EXPECT_TRUE(FlowOf(CodeWithSlot(image, "plain_map", 0x100), 90).follows);
}

// The assembler emits the following only in large kernels, such as PyTorch's reductions.
using Encoding = std::array<uint64_t, 2>;
constexpr Encoding kLoadPair = {0x0000000404027981, 0x0c1e1b00};  // LDG.E.64 R2, [R4.64]
constexpr Encoding kUsePair = {0x0000000402077981, 0x0c1e1900};   // LDG.E R7, [R2.64]

bool Follows(std::initializer_list<Encoding> code) {
  return FlowOf({reinterpret_cast<const char*>(code.begin()), code.size() * sizeof(Encoding)}, 80).follows;
}

TEST(PointerFlow, ForgetsAPairThatIsZeroedAtOnce) {
  constexpr Encoding kZeroPair = {0x0000000000027805, 0x0001ff00};  // CS2R R2, SRZ
  EXPECT_TRUE(Follows({kLoadPair, kUsePair}));
  EXPECT_FALSE(Follows({kLoadPair, kZeroPair, kUsePair}));
}

TEST(PointerFlow, TakesNoResultFromACallThatOnlyLeavesALoop) {
  constexpr Encoding kCall = {0x0000001000007944, 0x03c00000};    // CALL.REL.NOINC, over one instruction
  constexpr Encoding kLeave = {0x0000001000008944, 0x03c00000};   // the same under @!P0
  constexpr Encoding kReturn = {0xffffffc014007950, 0x03c3ffff};  // RET.REL.NODEC R20
  EXPECT_TRUE(Follows({kCall, kUsePair, kLoadPair, kReturn}));
  EXPECT_FALSE(Follows({kLeave, kUsePair, kLoadPair, kReturn}));
}

TEST(PointerFlow, EndsOnJumpsThatLeadNowhere) {
  for (const uint64_t jump : {0x7fffffffffff7947ULL, 0x8000000000007947ULL, 0xfffffffcfffd7947ULL}) {
    std::string code(reinterpret_cast<const char*>(&jump), sizeof jump);
    code.resize(21);  // the second instruction is cut off
    EXPECT_FALSE(FlowOf(code, 80).MayFollowKeptPointer());
    EXPECT_FALSE(FlowOf(code, 90).MayFollowKeptPointer());
  }
}

}  // namespace
}  // namespace culprit::shim
