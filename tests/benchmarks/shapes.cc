// Programs whose shape has made the collector slow or large, for growth.py to trace: shapes NAME SIZE
#include <map>
#include <string_view>
#include <vector>

#include "tests/standin/standin.h"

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

}  // namespace

int main(int count, char** words) {
  const std::map<std::string_view, void (*)(size_t, cudaEvent_t)> shapes = {{"copies", Copies},
                                                                            {"fork-join", ForkAndJoin},
                                                                            {"live-streams", LiveStreams},
                                                                            {"destroyed-streams", DestroyedStreams}};
  REQUIRE(count == 3 && shapes.contains(words[1]));
  cudaEvent_t event = nullptr;
  OK(cudaEventCreate(&event));
  shapes.at(words[1])(std::strtoul(words[2], nullptr, 10), event);
  OK(cudaEventDestroy(event));
}
