// A tile of shared memory with a barrier for one arrival, for the asynchronous copies of sm_90.
#pragma once

#include <cuda/ptx>

#include "pause.cuh"

namespace ptx = cuda::ptx;

constexpr uint32_t kTileBytes = 128;

// It waits for the work by the clock, so that it ends whatever becomes of that.
template <typename Work>
__device__ void WithBarrier(Work work) {
  __shared__ alignas(128) char tile[kTileBytes];
  __shared__ uint64_t barrier;
  ptx::mbarrier_init(&barrier, 1);
  ptx::fence_proxy_async();
  work(tile, &barrier);
  Pause(50);
}

template <typename Start>
__device__ void Fetch(uint32_t bytes, Start start) {
  WithBarrier([&](char* tile, uint64_t* barrier) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier, uint32_t{bytes});
    start(tile, barrier);
  });
}
