// launches empty|threads|graph: for each line of input, does a round of work and prints the nanoseconds for one unit.
#include <cuda_runtime.h>
#include <sched.h>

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

void Serve(int units, const std::function<void()>& round) {
  while (std::getchar() == '\n') {
    const auto start = std::chrono::steady_clock::now();
    round();
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    std::printf("ns %.1f\n", took.count() / units);
    std::fflush(stdout);
  }
}

// Cores differ by more than the tools do, so each tool's process launches from the same one.
void PinThisThread() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  for (int core = 0; CPU_COUNT(&cores) > 1; ++core) CPU_CLR(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

void ServeGraph(cudaStream_t stream) {
  float* values = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaMalloc(&values, 128 * 256 * sizeof(float)));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < kNodes; ++i) brief<<<128, 256, 0, stream>>>(values);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  Serve(kReplays, [&] {
    for (int i = 0; i < kReplays; ++i) CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
  });
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaFree(values));
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string workload = argv[1];
  std::vector<cudaStream_t> streams(workload == "threads" ? kThreads : 1);
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (workload == "graph") {
    ServeGraph(streams[0]);
  } else if (workload == "threads") {
    Serve(kLaunches * kThreads, [&] {
      std::vector<std::thread> threads;
      for (cudaStream_t stream : streams) threads.emplace_back(LaunchMany, stream);
      for (std::thread& thread : threads) thread.join();
    });
  } else {
    PinThisThread();
    Serve(kLaunches, [&] { LaunchMany(streams[0]); });
  }
  for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
}
