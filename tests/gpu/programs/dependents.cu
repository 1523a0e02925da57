// Makes some call between a kernel that triggers a dependent launch and that launch. Prints the calls behind which the
// two kernels still overlapped. With an argument, the stream first gets enough launches to have progress words.
#include <cuda.h>

#include <functional>
#include <thread>

#include "dependent.cuh"
#include "pause.cuh"
#include "require.h"

// Waits for the dependent kernel, but only for a while.
__global__ void primary(volatile int* flags) {
  cudaTriggerProgrammaticLaunchCompletion();
  for (const long long start = Now(); flags[0] == 0 && Now() - start < 50'000'000;) {
  }
  flags[1] = flags[0];
}

__global__ void plain() {}

int* flags;

void Try(const char* name, cudaStream_t stream, const std::function<void()>& between) {
  bool overlapped = false;
  for (int round = 0; round < 2; ++round) {  // a call's first use may load code, which waits
    flags[0] = flags[1] = 0;
    primary<<<1, 1, 0, stream>>>(flags);
    between();
    OK(LaunchDependent(stream, flags, 0));
    OK(cudaDeviceSynchronize());
    overlapped = flags[1] == 1;
  }
  if (overlapped) std::printf("%s\n", name);
}

int main(int count, char**) {
  cudaStream_t own = nullptr, other = nullptr, blocking = nullptr;
  cudaEvent_t timed = nullptr, untimed = nullptr, passed = nullptr;
  char* data = nullptr;
  static char host[64];
  OK(cudaMallocHost(&flags, 64) || cudaMalloc(&data, 1 << 20) || cudaMemset(data, 0, 1 << 20));
  OK(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking) ||
     cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  OK(cudaStreamCreate(&blocking) || cudaEventCreate(&timed) || cudaEventCreate(&passed));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming) || cudaEventRecord(passed, other));
  for (int launch = 0; launch < (count > 1 ? 300 : 1); ++launch) {
    for (const cudaStream_t stream : {own, blocking}) plain<<<1, 1, 0, stream>>>();
    OK(cudaDeviceSynchronize());
  }
  const auto word = reinterpret_cast<CUdeviceptr>(data + 4096);
  const auto pooled = [&] {
    void* block = nullptr;
    OK(cudaMallocAsync(&block, 256, other));
    return block;
  };

  Try("nothing", own, [] {});
  Try("timed event", own, [&] { OK(cudaEventRecord(timed, own)); });
  Try("untimed event", own, [&] { OK(cudaEventRecord(untimed, own)); });
  Try("wait for an event", own, [&] { OK(cudaStreamWaitEvent(own, passed)); });
  Try("query", own, [&] { cudaStreamQuery(own); });
  Try("empty memset", own, [&] { OK(cudaMemsetAsync(data, 0, 0, own)); });
  Try("empty copy", own, [&] { OK(cudaMemcpyAsync(data, data + 64, 0, cudaMemcpyDeviceToDevice, own)); });
  cudaGraph_t nothing = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphCreate(&nothing, 0) || cudaGraphInstantiate(&executable, nothing, 0));
  Try("empty replay", own, [&] { OK(cudaGraphLaunch(executable, own)); });
  Try("small memset", own, [&] { OK(cudaMemsetAsync(data, 0, 4, own)); });
  Try("large memset", own, [&] { OK(cudaMemsetAsync(data, 0, 1 << 20, own)); });
  Try("copy", own, [&] { OK(cudaMemcpyAsync(data, data + 64, 64, cudaMemcpyDeviceToDevice, own)); });
  Try("pageable upload", own, [&] { OK(cudaMemcpyAsync(data, host, 64, cudaMemcpyHostToDevice, own)); });
  Try("pinned upload", own, [&] { OK(cudaMemcpyAsync(data, flags + 8, 4, cudaMemcpyHostToDevice, own)); });
  Try("launch", own, [&] { plain<<<1, 1, 0, own>>>(); });
  Try("host function", own, [&] {
    OK(cudaLaunchHostFunc(
        own, [](void*) {}, nullptr));
  });
  Try("wait for a value", own, [&] { OK(cuStreamWaitValue32(own, word, 0, CU_STREAM_WAIT_VALUE_EQ)); });
  Try("write of a value", own, [&] { OK(cuStreamWriteValue32(own, word, 0, 0)); });
  Try("sync of another stream", own, [&] { OK(cudaStreamSynchronize(other)); });
  Try("sync of an event", own, [&] { OK(cudaEventSynchronize(passed)); });
  Try("blocking copy", own, [&] { OK(cudaMemcpy(host, data, 64, cudaMemcpyDeviceToHost)); });
  Try("capture", own, [&] {
    cudaGraph_t graph = nullptr;
    OK(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed) || cudaStreamEndCapture(other, &graph));
    OK(cudaGraphDestroy(graph));
  });
  std::thread waiter;
  Try("another thread's sync", own, [&] {
    if (waiter.joinable()) waiter.join();
    waiter = std::thread([&] { OK(cudaStreamSynchronize(own)); });
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  });
  waiter.join();
  Try("legacy launch", blocking, [] { plain<<<1, 1>>>(); });
  Try("early legacy launch", blocking, [] { OK(LaunchDependent(nullptr, flags, 2)); });
  Try("empty legacy copy", blocking, [&] { OK(cudaMemcpy(data, host, 0, cudaMemcpyHostToDevice)); });
  Try("legacy query", blocking, [] { cudaStreamQuery(nullptr); });
  Try("free in another stream", own, [&] { OK(cudaFreeAsync(pooled(), other)); });
  Try("free in the same stream", own, [&] { OK(cudaFreeAsync(pooled(), own)); });
  Try("free of a pool's block", own, [&] { OK(cudaFree(pooled())); });
}
