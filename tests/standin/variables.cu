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

struct Field {
  const float* cells;
  int count;
};

__constant__ float taps[4] = {1, 2, 2, 1};
__constant__ int steps;
__constant__ Field field;
__constant__ const float* planes[4];
__device__ const float* source;

__device__ __noinline__ float CellOf(int index) { return field.cells[index]; }

extern "C" __global__ void follows_constant(float* out) { *out = field.cells[threadIdx.x]; }

extern "C" __global__ void follows_in_callee(float* out) { *out = CellOf(threadIdx.x); }

__device__ __noinline__ float Weighted(int index, float weight, const float* cells) { return weight * cells[index]; }

extern "C" __global__ void follows_handed_on(float* out) { *out = Weighted(threadIdx.x, *out, source); }

extern "C" __global__ void follows_table(float* out) { *out = *planes[threadIdx.x]; }

extern "C" __global__ void follows_plane(float* out) { *out = planes[blockIdx.x][threadIdx.x]; }

extern "C" __global__ void follows_global(float* out) { *out = source[threadIdx.x]; }

extern "C" __global__ void follows_heap(float* out) { *out = (new float[blockDim.x])[threadIdx.x]; }

extern "C" __global__ void follows_aligned_heap(float* out) {
  *out = *static_cast<float*>(__nv_aligned_device_malloc(sizeof(float), 64));
}

extern "C" __global__ void reads_numbers(float* out) { *out = taps[1] * static_cast<float>(steps); }

extern "C" __global__ void hands_on_argument(float* out) { *out = Weighted(threadIdx.x, *out, out); }

extern "C" __global__ void indexes_numbers(float* out) { *out = taps[threadIdx.x]; }
