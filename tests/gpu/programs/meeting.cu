// Launches a kernel on each of many streams, in several ways, and prints the ways in which they did not all run at
// once. Each waits for the others, but only for a while.
#include <functional>
#include <thread>
#include <vector>

#include "pause.cuh"
#include "require.h"

constexpr int kStreams = 40;

struct Room {
  int arrived;
  int gave_up;
};

__global__ void meet(Room* room, int expected) {
  constexpr long long kPatienceNs = 200'000'000;
  volatile Room& seen = *room;
  atomicAdd(&room->arrived, 1);
  for (const long long start = Now(); seen.arrived < expected && seen.gave_up == 0;) {
    if (Now() - start > kPatienceNs) seen.gave_up = 1;
  }
}

__global__ void linger() { __nanosleep(50'000); }

Room* room;

using Way = std::function<void(const std::vector<cudaStream_t>&)>;

void Meet(cudaStream_t stream) { meet<<<1, 1, 0, stream>>>(room, kStreams); }

void Try(const char* name, int rounds, const Way& way, unsigned flags = cudaStreamNonBlocking) {
  std::vector<cudaStream_t> streams(kStreams);
  for (cudaStream_t& stream : streams) OK(cudaStreamCreateWithFlags(&stream, flags));
  Room outcome{};
  for (int round = 0; round < rounds && outcome.gave_up == 0; ++round) {
    OK(cudaMemset(room, 0, sizeof *room) || cudaDeviceSynchronize());
    way(streams);
    OK(cudaGetLastError() || cudaDeviceSynchronize());
    OK(cudaMemcpy(&outcome, room, sizeof outcome, cudaMemcpyDeviceToHost));
    REQUIRE(outcome.arrived == kStreams);
  }
  if (outcome.gave_up != 0) std::puts(name);
  for (const cudaStream_t stream : streams) OK(cudaStreamDestroy(stream));
}

Way EachThen(const std::function<void(cudaStream_t)>& behind) {
  return [=](const auto& streams) {
    for (const cudaStream_t stream : streams) {
      Meet(stream);
      behind(stream);
    }
  };
}

void InGraphs(const std::vector<cudaStream_t>& streams) {
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  Meet(streams[0]);
  OK(cudaStreamEndCapture(streams[0], &graph));
  cudaGraphExec_t executables[kStreams];
  for (cudaGraphExec_t& each : executables) OK(cudaGraphInstantiate(&each, graph) || cudaGraphUpload(each, streams[0]));
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < kStreams; ++i) OK(cudaGraphLaunch(executables[i], streams[i]));
  OK(cudaDeviceSynchronize() || cudaGraphDestroy(graph));
  for (const cudaGraphExec_t each : executables) OK(cudaGraphExecDestroy(each));
}

void InThreads(const std::vector<cudaStream_t>& streams) {
  std::vector<std::thread> threads;
  for (const cudaStream_t stream : streams) {
    threads.emplace_back([=] {
      Meet(stream);
      OK(cudaStreamSynchronize(stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

int main() {
  int* pinned = nullptr;
  int* cell = nullptr;
  cudaEvent_t event = nullptr;
  cudaStream_t idle = nullptr;
  OK(cudaMalloc(&room, sizeof *room) || cudaMalloc(&cell, sizeof *cell) ||
     cudaMallocHost(&pinned, kStreams * sizeof *pinned));
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  OK(cudaStreamCreateWithFlags(&idle, cudaStreamNonBlocking));
  meet<<<1, 1>>>(room, 0);  // loading a kernel waits for the others
  linger<<<1, 1>>>();
  OK(cudaMemcpyAsync(pinned, cell, sizeof *cell, cudaMemcpyDeviceToHost, idle) || cudaDeviceSynchronize());

  const Way alone = EachThen([](cudaStream_t) {});
  Try("alone", 1, alone);
  Try("blocking streams", 1, alone, cudaStreamDefault);
  Try("event", 2, EachThen([&](cudaStream_t stream) { OK(cudaEventRecord(event, stream)); }));
  int copies = 0;
  Try("download", 2, EachThen([&](cudaStream_t stream) {
        OK(cudaMemcpyAsync(pinned + copies++ % kStreams, cell, sizeof *cell, cudaMemcpyDeviceToHost, stream));
      }));
  Try("sync beside", 2, EachThen([&](cudaStream_t) { OK(cudaStreamSynchronize(idle)); }));
  Try("graphs", 2, InGraphs);
  for (int i = 0; i < 200; ++i) linger<<<1, 1, 0, idle>>>();  // for the words to be found
  Try("through the checks of the words", 600, alone);
  Try("threads", 2, InThreads);  // last, as the driver may pick a blocked channel from then on
  OK(cudaFree(room) || cudaFree(cell) || cudaFreeHost(pinned) || cudaEventDestroy(event) || cudaStreamDestroy(idle));
}
