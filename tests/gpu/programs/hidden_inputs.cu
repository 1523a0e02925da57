// hidden_inputs WAY: a kernel's input is null, and no declared pointer shows it. An innocent kernel runs beside it,
// with an optional argument that is null.
#include <cublas_v2.h>

#include <string>

#include "bystander.cuh"
#include "require.h"

constexpr int kCells = 1 << 20;

__constant__ const float* kept;

__global__ void from_untyped(const void* table, float* out) { *out = **static_cast<const float* const*>(table); }

extern "C" __global__ void from_unnamed(const float* in, float* out) { *out = *in; }

__global__ void from_constant(float* out) { *out = *kept; }

__global__ void from_heap(size_t cells, float* out) {
  volatile float* const scratch = new float[cells];
  *out = scratch[0];
  delete[] scratch;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  const SideBySide beside;
  const cublasHandle_t blas = beside.blas;
  OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
  float *out = nullptr, *value = nullptr, *cells = nullptr;
  const float** table = nullptr;
  for (float** buffer : {&out, &value, &cells}) OK(cudaMalloc(buffer, kCells * sizeof(float)));
  OK(cudaMalloc(&table, sizeof *table));
  const auto run = [&](const float* in, int ms) {
    OK(cudaMemcpy(table, &in, sizeof in, cudaMemcpyHostToDevice));
    OK(cudaMemcpyToSymbol(kept, &in, sizeof in));
    OK(cudaDeviceSynchronize());
    shift<<<1, 1, 0, beside.busy>>>(value, nullptr, ms);
    if (way == "library") cublasSdot(blas, kCells, in, 1, cells, 1, out);             // by library
    if (way == "untyped") from_untyped<<<1, 1, 0, beside.stream>>>(table, out);       // by untyped
    if (way == "unnamed") from_unnamed<<<1, 1, 0, beside.stream>>>(in, out);          // by unnamed
    if (way == "constant") from_constant<<<1, 1, 0, beside.stream>>>(out);            // by constant
    if (way == "heap") from_heap<<<1, 1, 0, beside.stream>>>(in ? 1 : 1 << 30, out);  // by heap
    return cudaDeviceSynchronize();
  };
  OK(run(cells, 0));  // loading a kernel waits for the others
  REQUIRE(run(nullptr, 500) == cudaErrorIllegalAddress);
}
