// Holds the reading of calls against what the toolkit emits for gpu/programs/callee.cu and handed.cu.
#include "shim/record/memory_uses.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "tests/shim/cubin_file.h"

namespace culprit::shim {
namespace {

TEST(MemoryUses, KnowsWhichKernelsCallAFunction) {
  for (const char* const name : {"callers_debug", "callers_relocatable"}) {
    SCOPED_TRACE(name);
    const std::string image = CubinFile(name, 90);
    if (image.empty()) GTEST_SKIP() << "needs nvcc";
    const MemoryUses uses{Cubin(image)};
    EXPECT_TRUE(uses.Calls("_Z5callsPci", "_Z4FillILi299EEvPVi"));
    EXPECT_FALSE(uses.Calls("_Z5fillsPci", "_Z4FillILi299EEvPVi"));
    EXPECT_TRUE(uses.IsCalledThroughPointer("_Z5StorePVi"));
    EXPECT_FALSE(uses.IsCalledThroughPointer("_Z4FillILi299EEvPVi"));
  }
}

TEST(MemoryUses, KnowsWhichKernelsMayReachAFunction) {
  using Names = std::vector<std::string>;
  for (const char* const name : {"handed_debug", "handed_relocatable"}) {
    for (const unsigned architecture : {80, 90, 100, 120}) {
      SCOPED_TRACE(name + std::to_string(architecture));
      const std::string image = CubinFile(name, architecture);
      if (image.empty()) GTEST_SKIP() << "needs nvcc";
      const MemoryUses uses{Cubin(image)};
      const Names kernels = {"by_name", "by_pointer", "hands", "plain"};
      const auto reaching = [&](const Names& functions) {
        const auto is_sought = [&](std::string_view function) { return std::ranges::count(functions, function) != 0; };
        Names found = kernels;
        std::erase_if(found, [&](const std::string& kernel) { return !uses.MayRun(kernel, is_sought); });
        return found;
      };
      // With -rdc, Outer calls a specialized copy.
      EXPECT_EQ(reaching({"Inner", "Inner$1", "plain"}), (Names{"by_name", "plain"}));
      EXPECT_EQ(reaching({"BehindHanded"}), kernels);
      EXPECT_TRUE(uses.IsCalledThroughPointer("BehindHanded"));
      EXPECT_FALSE(uses.IsCalledThroughPointer("Outer"));
    }
  }
}

}  // namespace
}  // namespace culprit::shim
