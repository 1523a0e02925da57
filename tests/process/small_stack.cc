// Makes CUDA calls on a small stack: small_stack thread|fiber|signal KIB
//
// After each group of calls it prints how many bytes of the stack they used. With nvcc it also builds for a real GPU.
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#ifdef __CUDACC__
__global__ void Empty() {}
#define LAUNCH_EMPTY(stream) cudaLaunchKernel(reinterpret_cast<void*>(Empty), dim3(1), dim3(1), nullptr, 0, stream)
#else
#include "tests/standin/standin.h"
#define LAUNCH_EMPTY(stream) LAUNCH(kEmpty, stream)
#endif

namespace {

constexpr size_t kPage = 4096;
constexpr char kPaint = 0x5a;

char* stack = nullptr;
size_t stack_bytes = 0;
int failures = 0;

void Work() {
  void* data = nullptr;
  int value = 0;
  cudaStream_t stream = nullptr;
  failures |= cudaMalloc(&data, 64) | cudaStreamCreate(&stream);
  failures |= LAUNCH_EMPTY(stream);
  failures |= cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
  failures |= cudaSetDevice(99) == cudaSuccess ? 1 : 0;
  failures |= cudaStreamDestroy(stream) | cudaFree(data);
}

void Start(std::string_view place) {
  if (place == "thread") {
    pthread_attr_t attributes;
    pthread_t thread{};
    pthread_attr_init(&attributes);
    failures |= pthread_attr_setstack(&attributes, stack, stack_bytes);
    const auto run = [](void* none) { return Work(), none; };
    if (pthread_create(&thread, &attributes, run, nullptr) != 0 || pthread_join(thread, nullptr) != 0) failures = 1;
  } else if (place == "fiber") {
    ucontext_t caller;
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, stack_bytes};
    fiber.uc_link = &caller;
    makecontext(&fiber, Work, 0);
    swapcontext(&caller, &fiber);
  } else {
    const stack_t signal_stack{stack, 0, stack_bytes};
    struct sigaction action {};
    action.sa_handler = [](int) { Work(); };
    action.sa_flags = SA_ONSTACK;
    failures |= sigaltstack(&signal_stack, nullptr) | sigaction(SIGUSR1, &action, nullptr);
    failures |= raise(SIGUSR1);
  }
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  stack_bytes = std::strtoul(words[2], nullptr, 10) << 10;
  constexpr size_t kGuardBytes = 64 * kPage;
  stack = static_cast<char*>(mmap(nullptr, kGuardBytes + stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  stack += kGuardBytes;
  mprotect(stack, stack_bytes, PROT_READ | PROT_WRITE);
  for (const char* round : {"first", "later"}) {
    std::memset(stack, kPaint, stack_bytes);
    Start(words[1]);
    const char* lowest = std::find_if(stack, stack + stack_bytes, [](char byte) { return byte != kPaint; });
    std::printf("%s %td\n", round, stack + stack_bytes - lowest);
  }
  return failures != 0 ? 3 : 0;
}
