// Device code for the shim to inspect. The first two kernels differ only in that one lets a dependent launch start
// early.
extern "C" __global__ void triggers(int* cells) {
  cudaTriggerProgrammaticLaunchCompletion();
  cells[threadIdx.x] = 1;
}

extern "C" __global__ void plain(int* cells) { cells[threadIdx.x] = 1; }

__device__ __forceinline__ void Inlined(volatile int* cell) {
  *cell = 2;  // inlined
}

__device__ __noinline__ void Called(volatile int* cell) {
  *cell = 3;  // called
}

extern "C" __global__ void nested(int* cells) {
  Inlined(cells);
  Called(cells + 1);
}
