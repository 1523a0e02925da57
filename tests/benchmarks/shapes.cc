// Programs whose shape has made the collector slow or large, for growth.py to trace: shapes NAME SIZE
#include <map>
#include <ranges>
#include <string_view>
#include <vector>

#include "tests/standin/standin.h"

// The stand-in for PyTorch's allocator.
extern "C" void* Allocate(size_t offset, size_t bytes);
extern "C" void Free(void* block, size_t bytes);

namespace {

struct Streams {
  explicit Streams(size_t count, unsigned flags = cudaStreamNonBlocking) : all(count) {
    for (cudaStream_t& stream : all) OK(cudaStreamCreateWithFlags(&stream, flags));
  }
  ~Streams() {
    OK(cudaDeviceSynchronize());
    for (cudaStream_t stream : all) OK(cudaStreamDestroy(stream));
  }
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  std::vector<cudaStream_t> all;
};

void Order(cudaStream_t first, cudaStream_t then, cudaEvent_t event) {
  OK(cudaEventRecord(event, first));
  OK(cudaStreamWaitEvent(then, event));
  OK(LAUNCH(kEmpty, then));
}

// Uploads to distinct bytes on 32 streams. Nothing orders them, so the race check can forget none.
void Copies(size_t count, cudaEvent_t /*event*/) {
  constexpr size_t kBytes = 64;
  char* device = nullptr;
  char* pinned = nullptr;
  OK(cudaMalloc(reinterpret_cast<void**>(&device), count * kBytes));
  OK(cudaMallocHost(reinterpret_cast<void**>(&pinned), count * kBytes));
  {
    const Streams streams(32);
    for (size_t i = 0; i < count; ++i) {
      OK(cudaMemcpyAsync(device + i * kBytes, pinned + i * kBytes, kBytes, cudaMemcpyHostToDevice,
                         streams.all[i % 32]));
    }
  }
  OK(cudaFree(device));
  OK(cudaFreeHost(pinned));
}

// After the first round every stream is ordered after every other.
void ForkAndJoin(size_t count, cudaEvent_t event) {
  const Streams root(1);
  const Streams branches(count);
  for (int round = 0; round < 10; ++round) {
    for (cudaStream_t branch : branches.all) Order(root.all[0], branch, event);
    for (cudaStream_t branch : branches.all) Order(branch, root.all[0], event);
  }
}

// Blocking streams, each of which is used and waited for, in turn with the legacy stream.
void LiveStreams(size_t count, cudaEvent_t /*event*/) {
  const Streams streams(count, cudaStreamDefault);
  for (cudaStream_t stream : streams.all) OK(LAUNCH(kEmpty, stream));
  for (cudaStream_t stream : streams.all) {
    OK(LAUNCH(kEmpty, stream));
    OK(cudaStreamSynchronize(stream));
    OK(LAUNCH(kEmpty, nullptr));
  }
}

// A stream for each request, forked from and joined to one that stays.
void DestroyedStreams(size_t count, cudaEvent_t event) {
  const Streams root(1);
  for (size_t i = 0; i < count; ++i) {
    cudaStream_t stream = nullptr;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    Order(root.all[0], stream, event);
    Order(stream, root.all[0], event);
    OK(cudaStreamDestroy(stream));
    if (i % 100 == 0) OK(cudaStreamSynchronize(root.all[0]));
  }
}

constexpr size_t kTensorBytes = 512;

// Each kernel reads the tensor before its own. They are freed in reverse, as by a backward pass.
void Step(size_t count, cudaStream_t stream, size_t first = 0) {
  static constexpr Kernel kLayer{"_Z5layerPfS_", 0, cudaSuccess, 2};
  std::vector<void*> tensors(count);
  for (size_t i = 0; i < count; ++i) {
    tensors[i] = Allocate((first + i) * kTensorBytes, kTensorBytes);
    REQUIRE(tensors[i] != nullptr);
    OK(LAUNCH(kLayer, stream, &tensors[i], &tensors[i == 0 ? 0 : i - 1]));
  }
  for (void* tensor : std::views::reverse(tensors)) Free(tensor, kTensorBytes);
}

// Two streams take turns with the same blocks, and the host never waits.
void ReusedTensors(size_t count, cudaEvent_t event) {
  constexpr size_t kLaunchesPerStep = 400;
  const Streams streams(2);
  for (size_t step = 0; step < count / kLaunchesPerStep; ++step) {
    Step(kLaunchesPerStep, streams.all[step % 2]);
    Order(streams.all[step % 2], streams.all[1 - step % 2], event);
  }
}

// Two streams that nothing orders, so the race check can forget no tensor.
void LiveTensors(size_t count, cudaEvent_t /*event*/) {
  const Streams streams(2);
  for (size_t i = 0; i < 2; ++i) Step(count / 2, streams.all[i], i * count / 2);
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string_view, void (*)(size_t, cudaEvent_t)> shapes = {{"copies", Copies},
                                                                            {"fork-join", ForkAndJoin},
                                                                            {"live-streams", LiveStreams},
                                                                            {"destroyed-streams", DestroyedStreams},
                                                                            {"reused-tensors", ReusedTensors},
                                                                            {"live-tensors", LiveTensors}};
  REQUIRE(count == 3 && shapes.contains(words[1]));
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  shapes.at(words[1])(std::strtoul(words[2], nullptr, 10), event);
  OK(cudaEventDestroy(event));
}
