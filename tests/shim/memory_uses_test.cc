// Holds the reading of calls against what the toolkit emits for gpu/programs/callee.cu.
#include "shim/record/memory_uses.h"

#include <gtest/gtest.h>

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
    EXPECT_TRUE(uses.IsCalledThroughTable("_Z5StorePVi"));
    EXPECT_FALSE(uses.IsCalledThroughTable("_Z4FillILi299EEvPVi"));
  }
}

}  // namespace
}  // namespace culprit::shim
