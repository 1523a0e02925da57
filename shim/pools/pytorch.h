// Hears of each block that PyTorch's caching allocator gives out, takes back or refuses. NOT DOCUMENTED by PyTorch.
//
// It relies on this, which c10/core/Allocator.h and c10/cuda/CUDACachingAllocator.cpp show from 2.4 on, and which was
// seen with 2.11: libc10_cuda.so tells libc10.so of each through two functions, whether or not a profiler runs. Their
// mangled names prove their signatures. Only that library's own references to them are rebound, so the shim defines no
// name of PyTorch's, and each call is passed on. The collector checks the blocks against the pool's own count.
#pragma once

#include "shim/api/api.h"

namespace culprit::shim {

// It may take the loader's lock.
void LookForPyTorch();

// Once a call has been entered, and so its stack has shown what is loaded. PyTorch asks CUDA for memory ahead of its
// first tensor.
inline void TapPyTorch(const Api& api) {
  if (api.op == Op::kCreate && protocol::TraitsOf(api.resource).addressed) [[unlikely]]
    LookForPyTorch();
}

}  // namespace culprit::shim
