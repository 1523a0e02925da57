// An innocent kernel with an optional argument, and the streams on which it runs beside the guilty work.
#pragma once

#include <cublas_v2.h>

#include "pause.cuh"
#include "require.h"

__global__ void shift(float* value, const float* bias, int ms) {
  Pause(ms);
  *value = bias != nullptr ? *bias : 0;
}

struct SideBySide {
  cudaStream_t busy = nullptr;  // the bystander's
  cudaStream_t stream = nullptr;
  cublasHandle_t blas = nullptr;  // works on `stream`

  SideBySide() {
    OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cublasCreate(&blas));
    OK(cublasSetStream(blas, stream));
  }
};

// An input that will be freed, and a table that points to it. The bystander's buffer ends where the input begins.
struct StaleInput : SideBySide {
  static constexpr size_t kBytes = 4 << 20;

  float* neighbour = nullptr;
  float* in = nullptr;
  float* out = nullptr;
  float** table = nullptr;

  StaleInput() {
    for (float** buffer : {&neighbour, &in, &out}) OK(cudaMalloc(buffer, kBytes));
    OK(cudaMalloc(&table, sizeof in));
    OK(cudaMemcpy(table, &in, sizeof in, cudaMemcpyHostToDevice));
  }

  [[nodiscard]] const long long* integers() const { return reinterpret_cast<const long long*>(table); }

  template <typename Launch>
  void RunBeforeAndAfterFree(Launch launch) const {
    const auto run = [&](int ms) {
      shift<<<1, 1, 0, busy>>>(neighbour, nullptr, ms);
      launch();
      return cudaDeviceSynchronize();
    };
    OK(cudaDeviceSynchronize());
    OK(run(0));  // loading a kernel waits for the others
    OK(cudaFree(in));
    REQUIRE(run(500) == cudaErrorIllegalAddress);
  }
};
