// Asks about streams whose work has finished, in several ways. Prints the ways in which one still seemed busy, and in
// how many rounds.
#include <unistd.h>

#include <functional>
#include <thread>
#include <vector>

#include "pause.cuh"
#include "require.h"

constexpr int kStreams = 12;
constexpr int kRounds = 30;

__global__ void linger() { __nanosleep(200'000); }

__global__ void trigger() { asm volatile("griddepcontrol.launch_dependents;"); }

// Waits for the host, but only for a while.
__global__ void gate(volatile int* open) {
  for (const long long start = Now(); *open == 0;) {
    if (Now() - start > 200'000'000) *open = -1;
  }
}

std::vector<cudaStream_t> streams(kStreams);
std::vector<cudaEvent_t> events(kStreams);
cudaStream_t beside;
volatile int* door;

void HostGate(void*) {
  for (int ms = 0; *door == 0; ++ms) {
    usleep(1000);
    if (ms > 200) *door = -1;
  }
}

// Opens the door once the stream has finished. Returns whether nobody gave up waiting for that.
bool FinishesFirst(cudaStream_t stream) {
  OK(cudaStreamSynchronize(stream));
  const bool in_time = *door == 0;
  *door = 1;
  return in_time;
}

bool IsIdle(cudaStream_t stream) {
  const cudaError_t answer = cudaStreamQuery(stream);
  REQUIRE(answer == cudaSuccess || answer == cudaErrorNotReady);
  return answer == cudaSuccess;
}

void Try(const char* name, const std::function<bool()>& holds) {
  int wrong = 0;
  for (int round = 0; round < kRounds; ++round) {
    wrong += !holds();
    OK(cudaDeviceSynchronize());
  }
  if (wrong != 0) std::printf("%s: %d\n", name, wrong);
}

// Keeps every stream busy at once, then asks about each when `finish` has returned for it.
void TryOnEach(const char* name, bool record, const std::function<void(int)>& finish) {
  Try(name, [&] {
    for (int i = 0; i < kStreams; ++i) {
      linger<<<1, 1, 0, streams[i]>>>();
      if (record) OK(cudaEventRecord(events[i], streams[i]));
    }
    usleep(5000);
    bool idle = true;
    for (int i = kStreams - 1; i >= 0; --i) {
      finish(i);
      idle &= IsIdle(streams[i]);
    }
    return idle;
  });
}

// Later work on the legacy stream is none of `stream`'s.
void TryAheadOfLegacyWork(const char* name, cudaStream_t stream, void (*kernel)(), bool in_thread) {
  Try(name, [&] {
    *door = 0;
    for (const cudaStream_t other : streams) linger<<<1, 1, 0, other>>>();
    kernel<<<1, 1, 0, stream>>>();
    const auto close = [] { gate<<<1, 1, 0, cudaStreamLegacy>>>(door); };
    in_thread ? std::thread(close).join() : close();
    usleep(1000);
    return FinishesFirst(stream);
  });
}

// A call on the legacy stream that enqueues nothing does not order the streams that it would.
void TryBetweenStreams(const char* name, cudaStream_t first, cudaStream_t second, const std::function<void()>& call) {
  Try(name, [&] {
    *door = 0;
    gate<<<1, 1, 0, first>>>(door);
    call();
    linger<<<1, 1, 0, second>>>();
    return FinishesFirst(second);
  });
}

// An executable of what `fill` adds to a new graph.
cudaGraphExec_t Instantiate(const std::function<void(cudaGraph_t, cudaGraphNode_t*)>& fill) {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphCreate(&graph, 0));
  fill(graph, &node);
  OK(cudaGraphInstantiate(&executable, graph, 0) || cudaGraphDestroy(graph));
  return executable;
}

int main() {
  char *pinned = nullptr, *data = nullptr;
  static char pageable[4096];
  cudaStream_t blocking = nullptr;
  OK(cudaMallocHost(&pinned, sizeof pageable) || cudaMallocHost((int**)&door, sizeof *door));
  OK(cudaMalloc(&data, sizeof pageable));
  OK(cudaStreamCreate(&blocking) || cudaStreamCreateWithFlags(&beside, cudaStreamNonBlocking));
  for (cudaStream_t& stream : streams) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (cudaEvent_t& event : events) OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  *door = 1;
  gate<<<1, 1>>>(door);
  trigger<<<1, 1>>>();
  linger<<<1, 1>>>();
  OK(cudaDeviceSynchronize());

  TryOnEach("after a while", false, [](int) {});
  TryOnEach("after a sync of another", false, [](int) { OK(cudaStreamSynchronize(beside)); });
  TryOnEach("after its event", true, [](int i) { OK(cudaEventSynchronize(events[i])); });
  TryOnEach("after a stream that waited for it", true,
            [](int i) { OK(cudaStreamWaitEvent(beside, events[i]) || cudaStreamSynchronize(beside)); });

  const auto try_copy = [&](const char* name, void* to, const void* from, cudaMemcpyKind kind) {
    Try(name, [&] { return cudaMemcpy(to, from, sizeof pageable, kind) == cudaSuccess && IsIdle(nullptr); });
  };
  try_copy("pinned upload", data, pinned, cudaMemcpyHostToDevice);
  try_copy("download", pageable, data, cudaMemcpyDeviceToHost);
  try_copy("download by default", pageable, data, cudaMemcpyDefault);
  try_copy("pinned download by default", pinned, data, cudaMemcpyDefault);
  try_copy("host copy", pageable, pinned, cudaMemcpyHostToHost);
  Try("pageable download in a stream", [&] {
    return cudaMemcpyAsync(pageable, data, sizeof pageable, cudaMemcpyDeviceToHost, beside) == cudaSuccess &&
           IsIdle(beside);
  });
  Try("host copy in a stream", [&] {
    return cudaMemcpyAsync(pinned, pinned + 64, 64, cudaMemcpyHostToHost, beside) == cudaSuccess && IsIdle(beside);
  });
  Try("host copy by default in a stream", [&] {
    return cudaMemcpyAsync(pinned, pinned + 64, 64, cudaMemcpyDefault, beside) == cudaSuccess && IsIdle(beside);
  });
  Try("pinned memset", [&] { return cudaMemset(pinned, 0, sizeof pageable) == cudaSuccess && IsIdle(nullptr); });
  const auto try_replay = [](const char* name, cudaGraphExec_t executable) {
    OK(cudaGraphLaunch(executable, beside) || cudaStreamSynchronize(beside));
    Try(name, [&] { return cudaGraphLaunch(executable, beside) == cudaSuccess && IsIdle(beside); });
  };
  const cudaGraphExec_t hollow = Instantiate([](cudaGraph_t graph, cudaGraphNode_t* node) {
    cudaGraph_t child = nullptr;
    OK(cudaGraphCreate(&child, 0) || cudaGraphAddEmptyNode(node, child, nullptr, 0));
    OK(cudaGraphAddChildGraphNode(node, graph, nullptr, 0, child) || cudaGraphDestroy(child));
  });
  try_replay("graph without nodes", Instantiate([](auto...) {}));
  try_replay("graph of empty nodes", hollow);
  try_replay("graph of events", Instantiate([](cudaGraph_t graph, cudaGraphNode_t* node) {
               OK(cudaGraphAddEventWaitNode(node, graph, nullptr, 0, events[0]));
             }));
  if (std::getenv("CUDA_LAUNCH_BLOCKING") != nullptr) {
    Try("blocking launch", [] {
      linger<<<1, 1, 0, beside>>>();
      return IsIdle(beside);
    });
    return 0;
  }
  Try("beside host functions", [] {
    *door = 0;
    for (const cudaStream_t stream : streams) OK(cudaLaunchHostFunc(stream, HostGate, nullptr));
    linger<<<1, 1, 0, beside>>>();
    return FinishesFirst(beside);
  });
  TryAheadOfLegacyWork("ahead of legacy work", blocking, linger, false);
  TryAheadOfLegacyWork("ahead of another thread's legacy work", blocking, linger, true);
  TryAheadOfLegacyWork("per-thread, ahead of another thread's legacy work", cudaStreamPerThread, linger, true);
  TryAheadOfLegacyWork("a trigger ahead of legacy work", blocking, trigger, false);
  if (std::getenv("CUDA_DEVICE_MAX_CONNECTIONS") != nullptr) return 0;  // one channel may order any two streams
  cudaStream_t second = nullptr;
  OK(cudaStreamCreate(&second));
  TryBetweenStreams("empty memset", blocking, second, [&] { OK(cudaMemsetAsync(data, 0, 0)); });
  TryBetweenStreams("empty copy", blocking, second, [&] { OK(cudaMemcpy(data, pinned, 0, cudaMemcpyHostToDevice)); });
  TryBetweenStreams("empty replay", blocking, second, [&] { OK(cudaGraphLaunch(hollow, nullptr)); });
  TryBetweenStreams("refused launch", blocking, second, [] {
    linger<<<0, 1>>>();
    REQUIRE(cudaGetLastError() != cudaSuccess);
  });
}
