// late_launches WAY: prepares a way to launch, makes many launches through the runtime, and only then uses that way.
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <curand.h>

#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "require.h"

constexpr int kSide = 256;

template <int kNumber>
__global__ void numbered(int) {}

template <int kNumber>
void Repeat(cudaStream_t stream = nullptr) {
  for (int i = 0; i < 1200; ++i) {
    numbered<kNumber><<<1, 1, 0, stream>>>(i);
    if (int device = 0; stream != nullptr) OK(cudaGetLastError() || cudaGetDevice(&device));
  }
}

// Threads that keep meeting new kernels while the others launch. Only they call getters.
template <int... kThread>
void RunThreads(std::integer_sequence<int, kThread...>) {
  std::thread threads[] = {std::thread([] {
    cudaStream_t stream = nullptr;
    OK(cudaStreamCreate(&stream));
    Repeat<10 + kThread>(stream);
    Repeat<20 + kThread>(stream);
    Repeat<30 + kThread>(stream);
    OK(cudaStreamDestroy(stream));
  })...};
  for (std::thread& thread : threads) thread.join();
}

std::function<void()> Prepare(const std::string& way, float* values) {
  if (way == "function") {
    cudaFunction_t function = nullptr;
    OK(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(numbered<1>)));
    return [function] {
      int value = 7;
      void* arguments[] = {&value};
      OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    };
  }
  if (way == "cublas") {
    cublasHandle_t handle = nullptr;
    OK(cublasCreate(&handle));
    return [handle, values] {
      const float one = 1;
      OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, values, kSide, values, kSide, &one,
                     values + kSide * kSide, kSide));
    };
  }
  if (way == "cufft") {
    cufftHandle plan = 0;
    OK(cufftPlan1d(&plan, kSide, CUFFT_C2C, 1));
    auto* const points = reinterpret_cast<cufftComplex*>(values);
    return [plan, points] { OK(cufftExecC2C(plan, points, points, CUFFT_FORWARD)); };
  }
  if (way == "curand") {
    curandGenerator_t generator = nullptr;
    OK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    return [generator, values] { OK(curandGenerateUniform(generator, values, kSide)); };
  }
  REQUIRE(way == "threads");
  return [] { RunThreads(std::make_integer_sequence<int, 8>()); };
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  float* values = nullptr;
  OK(cudaMalloc(&values, 2 * kSide * kSide * sizeof(float)));
  Repeat<0>();
  const std::function<void()> use = Prepare(argv[1], values);
  for (int i = 0; i < 2; ++i) {
    Repeat<0>();
    use();
  }
  OK(cudaDeviceSynchronize());
}
