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
