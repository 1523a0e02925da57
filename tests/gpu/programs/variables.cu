// variables overrun|graph|misaligned: a fault at a `__device__` array, beside an innocent argument and a busy stream.
// It is a program of its own because a module's variables change where every later allocation lies.
#include <string>

#include "pause.cuh"
#include "require.h"

static __device__ int histogram[2 << 20];

__device__ __noinline__ void Mark(long long bytes) {
  *reinterpret_cast<volatile int*>(reinterpret_cast<char*>(histogram) + bytes) = 1;
}

__global__ void count(int* done, long long first_byte) {
  Mark(first_byte + sizeof(int) * (static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x));
  *done = 1;
}

__global__ void work(int* done, int ms) {
  Pause(ms);
  *done = 1;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  cudaStream_t busy = nullptr;
  cudaStream_t stream = nullptr;
  int* done = nullptr;
  OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  OK(cudaMalloc(&done, 2 * sizeof(int)));
  cudaFuncAttributes attributes{};
  OK(cudaFuncGetAttributes(&attributes, count));  // loading it later would wait for the other stream
  work<<<1, 1, 0, busy>>>(done + 1, 1000);
  if (way == "graph") OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  count<<<way == "misaligned" ? 1 : 1 << 16, 256, 0, stream>>>(done, way == "misaligned" ? 2 : 0);  // blame
  if (way == "graph") {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    REQUIRE(cudaStreamQuery(busy) == cudaErrorNotReady);  // asking where the array lies has waited for nothing
    OK(cudaGraphLaunch(executable, stream));
  }
  REQUIRE(cudaStreamSynchronize(stream) != cudaSuccess);
}
