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

TEST(Sources, BuiltInFunctionsAreKnownWhereverTheyAreInstalled) {
  for (const char* file :
       {"/apps/llvm/lib/clang/23/include/__clang_cuda_intrinsics.h", "/apps/llvm/lib64/clang/17.0.1/include/x.h",
        "/apps/cuda/include/device_atomic_functions.hpp", "external/cudart/include/sm_32_intrinsics.hpp",
        "/apps/cuda/include/sm_60_atomic_functions.hpp", "/apps/cuda/include/crt/mma.hpp", "cuda_fp16.hpp",
        "/apps/cuda/include/cuda_bf16.hpp", "/apps/cuda/include/cooperative_groups/details/async.h",
        "/src/cccl/libcudacxx/include/cuda/__barrier/barrier.h", "/src/triton/python/triton/language/standard.py"}) {
    EXPECT_TRUE(IsBuiltInSource(file) && IsLibrarySource(file)) << file;
  }
  for (const char* file : {"/src/solver/intrinsics.hpp", "/src/solver/cuda_pipeline.cu", "/src/lib/clang/main.cu",
                           "/src/triton/kernels.py", "/src/solver/cuda/stencil.cuh"}) {
    EXPECT_FALSE(IsLibrarySource(file)) << file;
  }
}

}  // namespace
}  // namespace culprit::libraries
