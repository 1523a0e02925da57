// A heat solver with three bugs: a hidden sync, a leaked stream, and a launch that faults.
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                                  \
  do {                                                                               \
    if (const cudaError_t error = (call)) {                                          \
      std::fprintf(stderr, "demo.cu:%d: %s\n", __LINE__, cudaGetErrorString(error)); \
      std::exit(1);                                                                  \
    }                                                                                \
  } while (false)

constexpr int kCells = 1 << 20;
constexpr int kThreads = 256;

__global__ void diffuse(float* cells, int rounds) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float heat = cells[i];
  for (int round = 0; round < rounds; ++round) heat = 0.999f * heat + 0.001f;
  cells[i] = heat;
}

__global__ void sample(const float* cells, float* samples, long long stride) {
  samples[threadIdx.x] = cells[threadIdx.x * stride];
}

void advance(float* cells, cudaStream_t stream) {
  float* scratch = nullptr;
  CHECK(cudaMalloc(&scratch, kCells * sizeof(float)));
  diffuse<<<kCells / kThreads, kThreads, 0, stream>>>(cells, 50000);
  CHECK(cudaFree(scratch));
}

void clear(float* cells) {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMemsetAsync(cells, 0, kCells * sizeof(float), stream));
}

void simulate() {
  float* cells = nullptr;
  cudaStream_t stream = nullptr;
  CHECK(cudaMalloc(&cells, kCells * sizeof(float)));
  CHECK(cudaStreamCreate(&stream));
  clear(cells);
  for (int step = 0; step < 10; ++step) advance(cells, stream);
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaStreamDestroy(stream));
  CHECK(cudaFree(cells));
}

void inspect() {
  float* cells = nullptr;
  float* samples = nullptr;
  float first = 0;
  CHECK(cudaMalloc(&cells, kCells * sizeof(float)));
  CHECK(cudaMalloc(&samples, kThreads * sizeof(float)));
  diffuse<<<kCells / kThreads, kThreads>>>(cells, 1000);
  sample<<<1, kThreads>>>(cells, samples, 1LL * kCells * kThreads);
  CHECK(cudaGetLastError());
  diffuse<<<kCells / kThreads, kThreads>>>(cells, 1000);
  CHECK(cudaMemcpy(&first, samples, sizeof first, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(samples));
  CHECK(cudaFree(cells));
}

// Each part has a process of its own, because a fault excuses the leaks of the process that it ends.
int main() {
  const pid_t child = fork();
  if (child == 0) {
    simulate();
    return 0;
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) return 1;
  inspect();
}
