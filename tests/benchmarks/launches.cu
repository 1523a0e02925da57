// Prints the median time of one unit of work, in nanoseconds: launches empty|threads|graph ROUNDS
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call)                                                             \
  do {                                                                          \
    if (const cudaError_t error = (call)) {                                     \
      std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorName(error)); \
      std::exit(1);                                                             \
    }                                                                           \
  } while (false)

constexpr int kLaunches = 2000;
constexpr int kThreads = 8;
constexpr int kNodes = 400;
constexpr int kReplays = 10;

__global__ void empty() {}

// A few microseconds, like the kernels of one token in LLM decoding.
__global__ void brief(float* values) {
  float value = values[blockIdx.x * blockDim.x + threadIdx.x];
  for (int i = 0; i < 600; ++i) value = 0.5f * value + 1.0f;
  values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

void LaunchMany(cudaStream_t stream) {
  for (int i = 0; i < kLaunches; ++i) empty<<<1, 1, 0, stream>>>();
  CHECK(cudaStreamSynchronize(stream));
}

double Median(int rounds, int units, const std::function<void()>& round) {
  round();
  std::vector<double> times;
  for (int i = 0; i < rounds; ++i) {
    const auto start = std::chrono::steady_clock::now();
    round();
    times.push_back(std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / units);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

double TimeGraph(int rounds, cudaStream_t stream) {
  float* values = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaMalloc(&values, 128 * 256 * sizeof(float)));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < kNodes; ++i) brief<<<128, 256, 0, stream>>>(values);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  const double time = Median(rounds, kReplays, [&] {
    for (int i = 0; i < kReplays; ++i) CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
  });
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaFree(values));
  return time;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string workload = argv[1];
  const int rounds = std::max(std::atoi(argv[2]), 1);
  std::vector<cudaStream_t> streams(workload == "threads" ? kThreads : 1);
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  double time = 0;
  if (workload == "graph") {
    time = TimeGraph(rounds, streams[0]);
  } else if (workload == "threads") {
    time = Median(rounds, kLaunches * kThreads, [&] {
      std::vector<std::thread> threads;
      for (cudaStream_t stream : streams) threads.emplace_back(LaunchMany, stream);
      for (std::thread& thread : threads) thread.join();
    });
  } else {
    time = Median(rounds, kLaunches, [&] { LaunchMany(streams[0]); });
  }
  for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
  std::printf("median_ns %.1f\n", time);
}
