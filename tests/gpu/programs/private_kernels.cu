// private_kernels WAY. With -rdc=true, nvcc renames the kernels that are private to a file.
#include <cassert>
#include <string>

#include "pause.cuh"
#include "require.h"

static __global__ void in_file(int value) { assert(value == 0); }

namespace {
__global__ void in_namespace(int value) { assert(value < 1); }
}  // namespace

template <typename Number>
static __global__ void in_template(Number value) {
  assert(value <= 0);
}

static __global__ void bystander(int ms) {
  Pause(ms);
  assert(ms >= 0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  void (*const guilty)(int) = way == "in_file" ? in_file : way == "in_namespace" ? in_namespace : in_template<int>;
  cudaStream_t busy = nullptr;
  OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  guilty<<<1, 1>>>(0);  // loading a kernel waits for the others
  bystander<<<1, 1, 0, busy>>>(500);
  guilty<<<1, 1>>>(1);  // blame
  REQUIRE(cudaDeviceSynchronize() == cudaErrorAssert);
}
