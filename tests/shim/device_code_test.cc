// Holds the opcode that the shim looks for against what the toolkit's assembler emits.
#include "shim/record/device_code.h"

#include <gtest/gtest.h>

#include <string>

#include "tests/shim/cubin_file.h"

namespace culprit::shim {
namespace {

TEST(DeviceCode, FindsTheKernelThatTriggersItsDependents) {
  for (const unsigned architecture : {90, 100, 120}) {
    const std::string cubin = CubinFile("dependents", architecture);
    if (cubin.empty()) GTEST_SKIP() << "needs nvcc";
    EXPECT_EQ(InspectDeviceCode(Cubin(cubin), false).triggering_kernels, std::vector<std::string_view>{"triggers"})
        << architecture;
  }
}

}  // namespace
}  // namespace culprit::shim
