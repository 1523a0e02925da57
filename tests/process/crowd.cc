// Calls CUDA from the awkward places, many at once. Its argument names the scene.
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <latch>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/standin/standin.h"

namespace {

template <typename Work>
void OnThreads(int count, Work work) {
  std::vector<std::jthread> threads(static_cast<size_t>(count));
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

template <int kDepth>
void LaunchFromDepth(int depth, cudaStream_t stream) {
  if constexpr (kDepth > 0) {
    if (depth % 2 != 0) return LaunchFromDepth<kDepth - 1>(depth / 2, stream);
    return LaunchFromDepth<kDepth - 1>(depth / 2, stream);
  }
  OK(LAUNCH(kEmpty, stream));
}

// Each round has a stack of its own, so the shim's tables grow while other threads read them.
void Round(int round, cudaStream_t shared) {
  static constexpr Kernel kBrief{"_Z5briefv", 20};
  void* data = nullptr;
  cudaStream_t own = nullptr;
  OK(cudaStreamCreate(&own));
  OK(cudaMalloc(&data, 64));
  OK(LAUNCH(kBrief, own));
  OK(LAUNCH(kStore, cudaStreamPerThread, &data));
  LaunchFromDepth<16>(round, shared);
  OK(cudaStreamDestroy(own));
  OK(cudaFree(data));
}

void Busy() {
  cudaStream_t shared = nullptr;
  std::atomic<int> rounds = 0;
  OK(cudaStreamCreate(&shared));
  OnThreads(8, [&] {
    for (int round = 0; (round = rounds++) < 2000;) Round(round, shared);
  });
  OK(cudaStreamDestroy(shared));
}

void Thousand() {
  std::latch all_inside(1000);
  OnThreads(1000, [&] {
    OK(LAUNCH(kEmpty, cudaStreamPerThread));
    all_inside.arrive_and_wait();
    OK(cudaStreamSynchronize(cudaStreamPerThread));
  });
}

void Churn() {
  for (int i = 0; i < 1000; ++i) OnThreads(1, [] { OK(LAUNCH(kEmpty, cudaStreamPerThread)); });
}

// A child hangs if it inherits a lock, the shim's or the loader's, that another thread held.
void Forks(int count) {
  std::atomic<int> rounds = 0;
  OK(cudaFree(nullptr));
  std::vector<std::jthread> load(4);
  for (std::jthread& thread : load) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) LaunchFromDepth<16>(rounds++, nullptr);
    });
  }
  OnThreads(4, [&] {
    for (int i = 0; i < count / 4; ++i) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(30);
        _exit(cudaMemset(nullptr, 0, 0) == cudaErrorInitializationError ? 0 : 1);
      }
      int status = 0;
      REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
  });
}

struct AtEitherEnd {
  AtEitherEnd() { OK(cudaEventCreate(&event)); }
  ~AtEitherEnd() { cudaEventDestroy(event); }
  cudaEvent_t event = nullptr;
};

void OnFiber() {
  static std::array<char, 1 << 18> stack;
  ucontext_t main{};
  ucontext_t fiber{};
  getcontext(&fiber);
  fiber.uc_stack = {stack.data(), 0, stack.size()};
  fiber.uc_link = &main;
  const auto body = [] { OK(LAUNCH(kEmpty, nullptr)); };
  makecontext(&fiber, body, 0);
  swapcontext(&main, &fiber);
}

void Corners() {
  static const AtEitherEnd in_static;
  OnThreads(1, [] {
    thread_local const AtEitherEnd in_thread;
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) { OK(LAUNCH(kEmpty, nullptr)); });
    pthread_setspecific(key, &key);
  });
  OK(cudaLaunchHostFunc(
      nullptr, [](void*) { OK(cudaPeekAtLastError()); }, nullptr));
  OK(cudaDeviceSynchronize());
}

}  // namespace

int main(int count, char** words) {
  const std::string_view scene = count > 1 ? words[1] : "";
  if (scene == "busy") Busy();
  if (scene == "thousand") Thousand();
  if (scene == "churn") Churn();
  if (scene == "forks") Forks(static_cast<int>(std::strtol(words[2], nullptr, 10)));
  if (scene == "corners") Corners();
  if (scene == "fiber") OnFiber();
}
