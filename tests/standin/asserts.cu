// Device code with the assertion that the stand-in driver prints, or with one that differs from it in one part;
// and with a trap.
#include <cassert>
#include <cstdio>

__device__ __noinline__ void Require(int index, int size);

__device__ __noinline__ void Stop(int index) {
  if (index < 0) __trap();
}

extern "C" __global__ void gathers(int* cells) { Require(cells[0], cells[1]); }

extern "C" __global__ void scatters(int* cells) { Require(cells[2], cells[3]); }

extern "C" __global__ void prints(int* cells) { printf("%d\n", cells[0]); }

extern "C" __global__ void stops(int* cells) { Stop(cells[0]); }

extern "C" __global__ void fills(int* cells) { cells[threadIdx.x] = 1; }

#ifndef OTHER_FILE
#line 1 "kernels.cu"
#endif
__device__ __noinline__ void Require(int index, int size) {
#ifdef OTHER_CONDITION
  assert(index < size + 1);
#else
  assert(index < size);
#endif
}
