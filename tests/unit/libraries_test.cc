#include "collector/symbols/libraries.h"

#include <gtest/gtest.h>

namespace culprit::libraries {
namespace {

const Operation* InTorch(const char* function, std::string_view line) {
  return FindOperation({{.function = function, .module = "/site-packages/torch/lib/libtorch_cpu.so"}}, line);
}

TEST(Operations, AConditionIsNotTakenForNonzero) {
  const Operation* condition = InTorch("at::native::is_nonzero(at::Tensor const&)", "if done[0]:");
  const Operation* item = InTorch("at::native::_local_scalar_dense_cuda(at::Tensor const&)", "loss.item()");
  const Operation* mask = InTorch("at::native::nonzero_cuda(at::Tensor const&)", "x[mask]");
  ASSERT_TRUE(condition != nullptr && item != nullptr && mask != nullptr);
  EXPECT_EQ(condition->cure, item->cure);
  EXPECT_NE(condition->cure, mask->cure);
}

}  // namespace
}  // namespace culprit::libraries
