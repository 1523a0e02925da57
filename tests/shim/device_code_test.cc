// Holds the opcode that the shim looks for against what the toolkit's assembler emits.
#include "shim/record/device_code.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <string>

namespace culprit::shim {
namespace {

TEST(DeviceCode, FindsTheKernelThatTriggersItsDependents) {
  for (const std::string architecture : {"90", "100", "120"}) {
    std::ifstream file("dependents_" + architecture + ".cubin", std::ios::binary);
    if (!file) GTEST_SKIP() << "needs nvcc";
    const std::string cubin(std::istreambuf_iterator<char>(file), {});
    EXPECT_EQ(InspectDeviceCode(Cubin(cubin), false).triggering_kernels, std::vector<std::string_view>{"triggers"})
        << architecture;
  }
}

}  // namespace
}  // namespace culprit::shim
