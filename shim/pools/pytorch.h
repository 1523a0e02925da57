// Hears of each block that PyTorch's caching allocator gives out, takes back or refuses. NOT DOCUMENTED by PyTorch.
//
// It relies on this, which c10/core/Allocator.h and c10/cuda/CUDACachingAllocator.cpp show from 2.4 on, and which was
// seen with 2.11: libc10_cuda.so tells libc10.so of each through two functions, whether or not a profiler runs. Their
// mangled names prove their signatures. Only that library's own references to them are rebound, so the shim defines no
// name of PyTorch's, and each call is passed on. The collector checks the blocks against the pool's own count.
#pragma once

namespace culprit::shim {

// Before a call that gives a pool its memory: PyTorch makes one ahead of its first tensor. It may take the loader's
// lock.
void TapPyTorch();

}  // namespace culprit::shim
