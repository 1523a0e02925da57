// Device code for the shim to inspect. The two kernels differ only in that one lets a dependent launch start early.
extern "C" __global__ void triggers(int* cells) {
  cudaTriggerProgrammaticLaunchCompletion();
  cells[threadIdx.x] = 1;
}

extern "C" __global__ void plain(int* cells) { cells[threadIdx.x] = 1; }
