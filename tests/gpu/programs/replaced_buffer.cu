// replaced_buffer WAY: a graph's copy and kernel both read a buffer that has made way for a smaller one. WAY is the one
// that comes first, and faults.
#include <string>

#include "require.h"

constexpr size_t kBytes = 64 << 20;
constexpr size_t kSmallerBytes = kBytes - (2 << 20);

__global__ void read_at(const char* in, size_t at, char* out) { *out = in[at]; }

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  char *out = nullptr, *in = nullptr, *smaller = nullptr;
  for (char** buffer : {&out, &in}) OK(cudaMalloc(buffer, kBytes));
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const auto launch = [&] { read_at<<<1, 1, 0, stream>>>(in, kSmallerBytes, out); };  // by kernel
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  if (way == "kernel") launch();
  OK(cudaMemcpyAsync(out, in, kBytes, cudaMemcpyDeviceToDevice, stream));  // by copy
  if (way == "copy") launch();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  const auto replay = [&] {
    OK(cudaGraphLaunch(executable, stream));  // replay
    return cudaStreamSynchronize(stream);
  };
  OK(replay());
  OK(cudaFree(in));  // freed
  for (int tries = 0; in < smaller || in >= smaller + kSmallerBytes; ++tries) {
    REQUIRE(tries < 64);  // the driver may fill other gaps first
    OK(cudaMalloc(&smaller, kSmallerBytes));
  }
  REQUIRE(replay() != cudaSuccess);
}
