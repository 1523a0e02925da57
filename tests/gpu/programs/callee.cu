// callee WAY. With -G or -rdc=true, each of these device functions has code of its own.
#include <string>
#include <utility>

#include "pause.cuh"
#include "require.h"

// So many that the driver's table of them is long.
template <int kValue>
__device__ __noinline__ void Fill(volatile int* cell) {
  *cell = kValue;
}

__device__ __noinline__ void Write(volatile int* cell) {
  *cell = 2;  // writes
}

template <int... kValues>
__device__ void FillAll(int* cell, std::integer_sequence<int, kValues...> /*values*/) {
  (Fill<kValues>(cell), ...);
}

__global__ void calls(char* data, int offset) {
  FillAll(reinterpret_cast<int*>(data), std::make_integer_sequence<int, 300>());
  Write(reinterpret_cast<int*>(data + offset));
}

__global__ void fills(char* data, int ms) {
  Fill<0>(reinterpret_cast<int*>(data));
  Pause(ms);
}

__device__ __noinline__ void Store(volatile int* cell) {
  *cell = 3;  // stores
}

__device__ void (*store)(volatile int*) = Store;

__global__ void by_pointer(char* data, int offset) { store(reinterpret_cast<int*>(data + offset)); }

__global__ void by_name(char* data, int ms) {
  Store(reinterpret_cast<int*>(data));
  Pause(ms);
}

__device__ __noinline__ void Check(int offset) {
  if (offset != 0) __trap();
}

__global__ void checks(char* /*data*/, int offset) { Check(offset); }

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  const auto guilty = way == "pointer" ? by_pointer : way == "trap" ? checks : calls;
  const auto innocent = way == "pointer" ? by_name : fills;
  char* data = nullptr;
  char* other = nullptr;
  cudaStream_t busy = nullptr;
  OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  OK(cudaMalloc(&data, 64));
  OK(cudaMalloc(&other, 64));
  guilty<<<1, 1>>>(data, 0);  // loading a kernel waits for the others
  if (way != "alone") innocent<<<1, 1, 0, busy>>>(other, 500);
  guilty<<<1, 1>>>(data, 6);  // blame
  REQUIRE(cudaDeviceSynchronize() == (guilty == checks ? cudaErrorLaunchFailure : cudaErrorMisalignedAddress));
}
