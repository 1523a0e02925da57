// A matrix product by CUTLASS that is correct, or goes wrong in the way that its argument names.
#include <cutlass/gemm/device/gemm.h>

#include <string>

using Rows = cutlass::layout::RowMajor;
using Gemm = cutlass::gemm::device::Gemm<float, Rows, float, Rows, float, Rows>;

constexpr int kSide = 1024;
constexpr size_t kBytes = sizeof(float) * kSide * kSide;

int main(int argc, char** argv) {
  const std::string way = argc > 1 ? argv[1] : "clean";
  float* product = nullptr;
  float* factor = nullptr;
  cudaMalloc(&product, kBytes);
  cudaMalloc(&factor, kBytes);
  const float* left = way == "null" ? nullptr : factor;
  if (way == "misaligned") left = reinterpret_cast<float*>(reinterpret_cast<char*>(factor) + 2);
  const Gemm::Arguments arguments({kSide, kSide, kSide}, {left, kSide}, {factor, kSide}, {product, kSide},
                                  {product, kSide}, {1, 0});
  const cutlass::Status status = Gemm()(arguments);  // multiplies
  if (status != cutlass::Status::kSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;
  cudaFree(factor);
  cudaFree(product);
}
