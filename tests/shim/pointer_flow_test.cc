// Holds the reading of instructions against what the toolkit's assembler emits for flows.cu.
#include "shim/record/pointer_flow.h"

#include <gtest/gtest.h>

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
