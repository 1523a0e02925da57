// gpu_launches assert|misaligned|far-away COMPANY [tail|detached]: `work` faults in a launch that `parent` makes on the
// GPU, directly or, with -DBY_GRAPH, through a graph. The last word chooses the GPU's stream for that. COMPANY is
//   alone
//   beside     an innocent launch of `work` by the host is running too
//   stranger   another kernel is running too
//   followed   another kernel comes behind `parent`, in its graph if it has one, and one behind that graph
//   by-host    as stranger, but the host launches `work`, and `parent` is not running
#include <cassert>
#include <string>

#include "pause.cuh"
#include "require.h"

#ifndef OUTER_FLAGS
#define OUTER_FLAGS 0  // with which the graph that holds `parent` is instantiated
#endif

enum Fault { kNone, kAssert, kMisaligned, kFarAway };
enum Order { kPlain, kTail, kDetached };

__global__ void work(char* data, Fault fault, int ms) {
  Pause(ms);
  assert(fault != kAssert);
  const long long offset = fault == kMisaligned ? 6 : fault == kFarAway ? 1LL << 38 : 0;
  *reinterpret_cast<volatile int*>(data + offset) = 1;  // device line
  Pause(ms);
}

__global__ void parent(char* data, Fault fault, cudaGraphExec_t graph, Order order) {
#ifdef BY_GRAPH
  cudaGraphLaunch(graph, order == kTail       ? cudaStreamGraphTailLaunch
                         : order == kDetached ? cudaStreamGraphFireAndForgetAsSibling
                                              : cudaStreamGraphFireAndForget);
#else
  const cudaStream_t stream = order == kTail ? cudaStreamTailLaunch : order == kDetached ? cudaStreamFireAndForget : 0;
  work<<<2, 1, 0, stream>>>(data, fault, 20);
#endif
}

template <typename Launch>
cudaGraphExec_t Capture(cudaStream_t stream, unsigned flags, Launch launch) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, flags));
  OK(cudaGraphUpload(executable, stream));
  return executable;
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 3);
  const std::string kind = argv[1];
  const std::string company = argv[2];
  const Order order = argc == 3 ? kPlain : std::string(argv[3]) == "tail" ? kTail : kDetached;
  const Fault fault = kind == "assert" ? kAssert : kind == "misaligned" ? kMisaligned : kFarAway;
  char* data = nullptr;
  cudaStream_t guilty = nullptr;
  cudaStream_t innocent = nullptr;
  OK(cudaMalloc(&data, 64));
  OK(cudaStreamCreateWithFlags(&guilty, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&innocent, cudaStreamNonBlocking));
  work<<<2, 1, 0, innocent>>>(data, kNone, 0);
  spin<<<1, 1, 0, innocent>>>(0);
  const auto follow = [&] {
    if (company == "followed") spin<<<1, 1, 0, guilty>>>(100);
  };
  const auto start = [&](Fault in_child, cudaGraphExec_t graph) {
    parent<<<1, 1, 0, guilty>>>(data, in_child, graph, order);  // blame
    follow();
  };
#ifdef BY_GRAPH
  const cudaGraphExec_t inner =
      Capture(guilty, cudaGraphInstantiateFlagDeviceLaunch, [&] { work<<<2, 1, 0, guilty>>>(data, fault, 20); });
  const cudaGraphExec_t outer = Capture(guilty, OUTER_FLAGS, [&] { start(fault, inner); });
#else
  start(kNone, nullptr);
#endif
  OK(cudaDeviceSynchronize());

  if (company == "beside") work<<<2, 1, 0, innocent>>>(data, kNone, 500);
  if (company == "stranger" || company == "by-host") spin<<<1, 1, 0, innocent>>>(500);
  if (company == "by-host") {
    work<<<2, 1, 0, guilty>>>(data, fault, 20);  // by the host
  } else {
#ifdef BY_GRAPH
    OK(cudaGraphLaunch(outer, guilty));
    follow();
#else
    start(fault, nullptr);
#endif
  }
  cudaStreamSynchronize(guilty);  // with a GPU dump, this may succeed
}
