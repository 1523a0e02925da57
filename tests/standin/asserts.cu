// Device code with the assertion that the stand-in driver prints, or with one that differs from it in one part;
// and with a trap, or what is one under -G.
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

extern "C" __global__ void frees(int* cells) { free(cells); }

extern "C" __global__ void fills(int* cells) { cells[threadIdx.x] = 1; }

__device__ __noinline__ int Depth(const int* cells) { return *cells == 0 ? 0 : cells[Depth(cells + 1)]; }

extern "C" __global__ void recurses(int* cells) { *cells = Depth(cells); }

extern "C" __global__ void allocates(int* cells) { static_cast<volatile int*>(alloca(cells[0]))[cells[1]] = 1; }

#ifdef STOP_BY_POINTER
__device__ void (*stop)(int) = Stop;

extern "C" __global__ void calls_pointer(int* cells) { stop(cells[0]); }
#endif

#ifndef OTHER_FILE
#line 100 "kernels.cu"
#endif
#ifndef OTHER_CONDITION
extern "C" __global__ void compares(int index, int size) { assert(index < size); }
#endif

__device__ __noinline__ void Require(int index, int size) {
#if defined(OTHER_CONDITION)
  assert(index < size + 1);
#elif defined(COMPUTED_LINE)
  if (index >= size) __assert_fail("index < size", __FILE__, size, "Require");
#else
#line 7
  assert(index < size);
#endif
}
