// gpu_launches assert|misaligned|far-away alone|beside: `work` faults in a launch that `parent` makes on the GPU,
// directly or, with -DBY_GRAPH, through a graph. With `beside`, an innocent launch of `work` by the host is running
// too.
#include <cassert>
#include <string>

#include "require.h"

enum Fault { kNone, kAssert, kMisaligned, kFarAway };

__global__ void work(char* data, Fault fault, int ms) {
  for (int i = 0; i < ms; ++i) __nanosleep(1000000);
  assert(fault != kAssert);
  const long long offset = fault == kMisaligned ? 6 : fault == kFarAway ? 1LL << 38 : 0;
  *reinterpret_cast<volatile int*>(data + offset) = 1;  // device line
  for (int i = 0; i < ms; ++i) __nanosleep(1000000);
}

__global__ void parent(char* data, Fault fault, cudaGraphExec_t graph) {
#ifdef BY_GRAPH
  cudaGraphLaunch(graph, cudaStreamGraphFireAndForget);
#else
  work<<<2, 1>>>(data, fault, 20);
#endif
}

template <typename Launch>
cudaGraphExec_t Capture(cudaStream_t stream, Launch launch) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagDeviceLaunch));
  OK(cudaGraphUpload(executable, stream));
  return executable;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  const std::string kind = argv[1];
  const Fault fault = kind == "assert" ? kAssert : kind == "misaligned" ? kMisaligned : kFarAway;
  char* data = nullptr;
  cudaStream_t guilty = nullptr;
  cudaStream_t innocent = nullptr;
  OK(cudaMalloc(&data, 64));
  OK(cudaStreamCreateWithFlags(&guilty, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&innocent, cudaStreamNonBlocking));
  work<<<2, 1, 0, innocent>>>(data, kNone, 0);
#ifdef BY_GRAPH
  const cudaGraphExec_t inner = Capture(guilty, [&] { work<<<2, 1, 0, guilty>>>(data, fault, 20); });
  const cudaGraphExec_t outer = Capture(guilty, [&] { parent<<<1, 1, 0, guilty>>>(data, fault, inner); });  // blame
#else
  parent<<<1, 1, 0, guilty>>>(data, kNone, nullptr);
#endif
  OK(cudaDeviceSynchronize());

  if (std::string(argv[2]) == "beside") work<<<2, 1, 0, innocent>>>(data, kNone, 500);
#ifdef BY_GRAPH
  OK(cudaGraphLaunch(outer, guilty));
#else
  parent<<<1, 1, 0, guilty>>>(data, fault, nullptr);  // blame
#endif
  cudaStreamSynchronize(guilty);  // with a GPU dump, this may succeed
}
