// One line launches two kernels for the first time, and each needs a larger stack than the context has. The first waits
// for an upload, which alone would be excused. The second waits for a long kernel.
#include "pause.cuh"
#include "require.h"

constexpr size_t kBytes = 1 << 30;

template <int kCells>
__global__ void use_stack(int at) {
  volatile int cells[kCells];
  cells[at] = at;
}

int main() {
  cudaStream_t busy = nullptr;
  cudaStream_t stream = nullptr;
  for (cudaStream_t* each : {&busy, &stream}) OK(cudaStreamCreateWithFlags(each, cudaStreamNonBlocking));
  void *host = nullptr, *device = nullptr;
  OK(cudaMallocHost(&host, kBytes));
  OK(cudaMalloc(&device, kBytes));
  spin<<<1, 1, 0, busy>>>(0);
  OK(cudaDeviceSynchronize());
  void (*const kernels[])(int) = {use_stack<1024>, use_stack<2048>};
  for (volatile int i = 0; i < 2; i = i + 1) {
    if (i == 0) OK(cudaMemcpyAsync(device, host, kBytes, cudaMemcpyHostToDevice, busy));
    if (i == 1) spin<<<1, 1, 0, busy>>>(300);
    kernels[i]<<<1, 1, 0, stream>>>(0);  // blame
    OK(cudaDeviceSynchronize());
  }
  OK(cudaFree(device));
  OK(cudaFreeHost(host));
  for (const cudaStream_t each : {busy, stream}) OK(cudaStreamDestroy(each));
}
