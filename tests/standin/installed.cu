// The kernels of kernels.cu as an installed package would hold them. All that `nested` does is inlined from a header of
// a second package, and there from a built-in function.
extern "C" __global__ void plain(int* cells) { cells[threadIdx.x] = 1; }

#line 10 "/env/lib/python3.12/site-packages/sums/add.cuh"
__device__ __forceinline__ void Add(int* cell) { atomicAdd(cell, *cell); }

#line 20 "/env/lib/python3.12/site-packages/fused/nested.cu"
extern "C" __global__ void nested(int* cells) { Add(cells); }
