// unread_inputs WAY: every kernel is given the whole state of a simulation, and reads only its own field of it.
#include <string>

#include "pause.cuh"
#include "require.h"

constexpr size_t kCells = 1 << 20;

struct State {
  float *heat, *flow, *pressure, *sum;
};

__global__ void conduct(State state, int ms) {
  Pause(ms);
  state.sum[0] = *state.heat;
}

__global__ void advect(State state) { state.sum[1] = *state.flow; }

__global__ void relax(State state, size_t cell) { state.sum[2] = state.pressure[cell]; }

template <bool kWeighted>
__global__ void fill(float* cells, const float* weights) {
  *cells = kWeighted ? *weights : 1;
}

// Nothing is wrong here: the weights are neither read beside their memset nor after their free.
void PassUnusedWeights(const State& state, cudaStream_t stream) {
  fill<false><<<1, 1>>>(state.heat, nullptr);  // loading a kernel waits for the others
  OK(cudaDeviceSynchronize());
  OK(cudaMemsetAsync(state.flow, 0, kCells, stream));
  fill<false><<<1, 1>>>(state.heat, state.flow);
  OK(cudaDeviceSynchronize());
  OK(cudaFree(state.flow));
  fill<false><<<1, 1>>>(state.heat, state.flow);
  for (float* field : {state.heat, state.pressure, state.sum}) OK(cudaFree(field));
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string way = argv[1];
  State state{};
  for (float** field : {&state.sum, &state.heat, &state.flow, &state.pressure}) OK(cudaMalloc(field, kCells * 256));
  cudaStream_t busy = nullptr;
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  if (way == "harmless") {
    PassUnusedWeights(state, stream);
    for (const cudaStream_t each : {busy, stream}) OK(cudaStreamDestroy(each));
    return 0;
  }
  const auto step = [&](cudaStream_t first, int ms, size_t cell) {
    conduct<<<1, 1, 0, first>>>(state, ms);
    advect<<<1, 1, 0, stream>>>(state);
    relax<<<1, 1, 0, stream>>>(state, cell);  // blame
  };
  step(busy, 0, 0);  // loading a kernel waits for the others
  OK(cudaDeviceSynchronize());
  if (way == "freed") OK(cudaFree(state.pressure));
  const size_t cell = way == "freed" ? 0 : size_t(-1);  // later buffers lie lower
  if (way == "graph") {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    step(stream, 0, cell);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, stream));
  } else {
    step(busy, 500, cell);
  }
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}
