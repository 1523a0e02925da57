// batched freed|null: cuBLAS is given a table with a bad matrix. An innocent kernel runs beside it, with a null
// argument and a buffer that ends where that matrix began.
#include <cublas_v2.h>

#include <string>

#include "bystander.cuh"
#include "require.h"

constexpr int kSide = 256;
constexpr size_t kBytes = 4 << 20;

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const SideBySide beside;
  const cublasHandle_t blas = beside.blas;
  float* neighbour = nullptr;
  float* matrices[3];
  float** table = nullptr;
  OK(cudaMalloc(&neighbour, kBytes));
  for (float*& matrix : matrices) OK(cudaMalloc(&matrix, kBytes));
  OK(cudaMalloc(&table, sizeof matrices));
  OK(cudaMemcpy(table, matrices, sizeof matrices, cudaMemcpyHostToDevice));
  const auto run = [&](int ms) {
    constexpr cublasOperation_t kAsIs = CUBLAS_OP_N;
    const float one = 1;
    const int n = kSide;
    shift<<<1, 1, 0, beside.busy>>>(neighbour, nullptr, ms);
    cublasSgemmBatched(blas, kAsIs, kAsIs, n, n, n, &one, table, n, table + 1, n, &one, table + 2, n, 1);  // blame
    return cudaDeviceSynchronize();
  };
  OK(run(0));  // loading a kernel waits for the others
  OK(argv[1] == std::string("freed") ? cudaFree(matrices[0]) : cudaMemset(table, 0, sizeof *table));
  OK(cudaDeviceSynchronize());
  REQUIRE(run(500) == cudaErrorIllegalAddress);
}
