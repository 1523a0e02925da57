// Launches a kernel on each of many streams, in several ways, and prints the ways in which they did not all run at
// once.
#include <functional>
#include <thread>
#include <vector>

#include "meet.cuh"

constexpr int kStreams = 40;

Room* room;

using Way = std::function<void(const std::vector<cudaStream_t>&)>;

void Meet(cudaStream_t stream) { meet<<<1, 1, 0, stream>>>(room, kStreams); }

void Try(const char* name, int rounds, const Way& way, unsigned flags = cudaStreamNonBlocking) {
  std::vector<cudaStream_t> streams(kStreams);
  for (cudaStream_t& stream : streams) OK(cudaStreamCreateWithFlags(&stream, flags));
  int round = 0;
  while (round < rounds && AllMeet(room, kStreams, [&] { way(streams); })) ++round;
  if (round < rounds) std::puts(name);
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
  Try("threads", 2, InThreads);
  for (int i = 0; i < 200; ++i) linger<<<1, 1, 0, idle>>>();  // for the words to be found
  Try("through the checks of the words", 600, alone);
  OK(cudaFree(room) || cudaFree(cell) || cudaFreeHost(pinned) || cudaEventDestroy(event) || cudaStreamDestroy(idle));
}
