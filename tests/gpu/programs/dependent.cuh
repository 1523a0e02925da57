// A kernel that may start before the one ahead of it has ended, and sets a flag first.
#pragma once

__global__ void dependent(volatile int* flags, long long index) {
  flags[index] = 1;
  __threadfence_system();
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

cudaError_t LaunchDependent(cudaStream_t stream, int* flags, long long index) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 1, 0, stream, &attribute, 1};
  return cudaLaunchKernelEx(&config, dependent, flags, index);  // dependent launch
}
