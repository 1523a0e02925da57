// Device code that names variables in each way, and some that culprit must pass over.
#include <cstdio>

__device__ float histogram[1024];
__device__ int weights[8] = {1, 2, 3};
__device__ long long counter;

namespace mesh {
static __device__ double nodes[64];
}

__device__ __noinline__ void Count(int bin) { histogram[bin] += 1; }

__device__ __noinline__ void CountTwice(int bin) {
  Count(bin);
  Count(bin + 1);
}

extern "C" __global__ void stores(int* cells) { histogram[threadIdx.x] = static_cast<float>(cells[0]); }

extern "C" __global__ void calls(int* cells) { CountTwice(cells[0]); }

extern "C" __global__ void weighs(int* cells) {
  for (int i = 0; i < cells[0]; ++i) cells[1] += ++weights[i];
}

extern "C" __global__ void moves(int* cells) { mesh::nodes[cells[0]] += 1; }

extern "C" __global__ void prints(int* cells) {
  printf("the counter is at %lld, and the sine is %f\n", ++counter, sinf(static_cast<float>(cells[0])));
}
