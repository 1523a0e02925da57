// What the generated programs share. It makes no call that enqueues or adds work on their behalf, so that each piece
// of work has a line of its own.
#pragma once

#include <cuda.h>
#include <unistd.h>

#include <atomic>
#include <cassert>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <thread>
#include <vector>

// A program's exit status; verdict.py has the same numbers.
enum Status { kRight = 0, kFaulted = 1, kCallFailed = 3, kWrongResult = 4 };
enum Fault {
  kNone,
  kAssert,
  kTrap,
  kFarAway,
  kOddByte,
  kByThread,
  kWalk,
  kWrap,
  kBelowZero,
  kMisaligned,
  kShared,
  kDeep,
  kFirstWord
};

__device__ __noinline__ unsigned Descend(int depth) {
  volatile unsigned frame[16];
  for (int i = 0; i < 16; ++i) frame[i] = depth;
  return depth == 0 ? 0 : frame[Descend(depth - 1) % 16];
}

// Only reads where it might hit other memory first.
__device__ __forceinline__ void Misuse(volatile unsigned* buffer, Fault fault, int zero) {
  __shared__ volatile unsigned tile[32];
  if (fault == kTrap) __trap();
  if (fault == kByThread) buffer[blockIdx.x * 32LL + threadIdx.x];
  for (long long i = 0; fault == kWalk && i < 1LL << 34; i += 1024) buffer[i];
  if (fault == kWrap) buffer[zero + INT_MIN] = 0;
  if (fault == kBelowZero) buffer[zero - 1U] = 0;
  if (fault == kMisaligned)
    *reinterpret_cast<volatile unsigned*>(reinterpret_cast<volatile char*>(buffer) + 6 + zero) = 0;
  if (fault == kShared) tile[zero + (1 << 20)] = 0;
  if (fault == kDeep) *buffer = Descend(zero + 400);
  if (fault == kFirstWord) *buffer = 0;
}

// Spins first, so that work which is not really ordered after it sees the old value.
__device__ __forceinline__ void Advance(unsigned* cell, unsigned add, int us, Fault fault, unsigned* buffer) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (blockIdx.x < 4 && now - start < us * 1000LL);
  Misuse(buffer, fault, us < 0);
  const long long offset = fault == kFarAway ? 1LL << 38 : fault == kOddByte ? 1 : 0;
  volatile unsigned* target = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(cell) + offset);
  if (blockIdx.x == 0 && threadIdx.x == 0) *target = *target * 31 + add;
}

// Guilty and innocent launches draw from the same kernels and the same buffers. work.py has their numbers.
#define KERNELS(EACH) \
  EACH(0)             \
  EACH(1)             \
  EACH(2) EACH(3) EACH(4) EACH(5) EACH(6) EACH(7) EACH(8) EACH(9) EACH(10) EACH(11) EACH(12) EACH(13) EACH(14) EACH(15)
#define DEFINE(n)                                                                                \
  __global__ void stir##n(unsigned* cell, unsigned add, int us, Fault fault, unsigned* buffer) { \
    Advance(cell, add, us, fault, buffer);                                                       \
    assert(fault != kAssert);                                                                    \
  }
KERNELS(DEFINE)
#define LIST(n) stir##n,
decltype(&stir0) const kKernels[] = {KERNELS(LIST)};

__global__ void announce(volatile unsigned* word, unsigned value, unsigned* cell) {
  *word = value;
  __threadfence_system();
  Advance(cell, 0, 1000, kNone, nullptr);
}

__global__ void decide(cudaGraphConditionalHandle handle, unsigned value) { cudaGraphSetConditional(handle, value); }

__global__ void repeat(cudaGraphConditionalHandle handle, unsigned* round, unsigned rounds) {
  cudaGraphSetConditional(handle, ++*round % rounds != 0);
}

// The arguments of those kernels, for the calls that take them by address.
struct Arguments {
  unsigned* cell;
  unsigned add;
  int us;
  Fault fault;
  unsigned* buffer;
  void* addresses[5] = {&cell, &add, &us, &fault, &buffer};
};

// ---- Failures

struct Stop {};
std::atomic<int> first_error{0};

bool IsFault(int code) {
  return code == cudaErrorIllegalAddress || code == cudaErrorAssert || code == cudaErrorMisalignedAddress ||
         code == cudaErrorLaunchFailure || code == cudaErrorIllegalInstruction || code == cudaErrorHardwareStackError ||
         code == cudaErrorInvalidAddressSpace;
}

void Check(int code, const char* call) {
  if (code == 0) return;
  if (int none = 0; first_error.compare_exchange_strong(none, code) && !IsFault(code)) {
    std::fprintf(stderr, "seeded: error %d from %s\n", code, call);
  }
  throw Stop{};
}

bool Ready(int code, const char* call) {
  if (code != cudaErrorNotReady) Check(code, call);
  return code == 0;
}

#define OK(...) Check(__VA_ARGS__, #__VA_ARGS__)
#define READY(...) Ready(__VA_ARGS__, #__VA_ARGS__)
#define EXPECT(...) \
  ((__VA_ARGS__) ? void() : (std::fputs("seeded: wrong: " #__VA_ARGS__ "\n", stderr), std::exit(kWrongResult)))

// ---- Memory. Each word of the host's three kinds starts as its own index, and each word of the device's as zero.

constexpr size_t kWords = 16 << 10;
unsigned *device, *pinned, *buffers[16], *freed;
alignas(4096) unsigned registered[kWords];
unsigned pageable[kWords], results[kWords];
__device__ unsigned symbol[16];

CUcontext primary, green_context;
CUgreenCtx green;
CUfunction functions[std::size(kKernels)];

CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// A first launch may wait, so it is made while the GPU is idle.
void WarmUp(cudaStream_t stream) {
  for (auto* kernel : kKernels) {
    kernel<<<1, 1, 0, stream>>>(device, 0, 0, kNone, nullptr);
    OK(cudaStreamSynchronize(stream));
  }
}

void Launches(cudaStream_t stream, int count) {
  for (int i = 0; i < count; ++i) stir0<<<1, 1, 0, stream>>>(device, 0, 0, kNone, nullptr);
}

// Small memsets with a kernel behind each, as a library makes them. The last one is left to the caller.
void ClearInTurns(unsigned* cell, cudaStream_t stream) {
  for (int i = 0; i < 12; ++i) {
    if (i != 0) stir0<<<1, 1, 0, stream>>>(cell, 0, 0, kNone, cell);
    OK(cudaMemsetAsync(cell, 0, 4, stream));
  }
}

// As much work as it takes for a tool to prove the driver's progress words, even on a GPU that others share.
void ShowProgress(cudaStream_t stream) {
  Launches(stream, 56);
  OK(cudaStreamSynchronize(stream));
  *pinned = 0;
  announce<<<1, 1, 0, stream>>>(pinned, 1, device);
  while (__atomic_load_n(pinned, __ATOMIC_ACQUIRE) == 0) continue;
  Launches(stream, 4);
  OK(cudaStreamSynchronize(stream));
}

void WarmUpProcess() {
  for (size_t i = 0; i < std::size(kKernels); ++i)
    OK(cudaGetFuncBySymbol(&functions[i], reinterpret_cast<void*>(kKernels[i])));
  WarmUp(nullptr);
  Arguments arguments{device};
  for (CUfunction function : functions)
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.addresses, nullptr));
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  ShowProgress(nullptr);
  ShowProgress(stream);
  OK(cudaStreamDestroy(stream));
}

void Start() {
  OK(cudaMalloc(&device, sizeof results));
  OK(cudaMallocHost(&pinned, sizeof results));
  OK(cudaHostRegister(registered, sizeof registered, cudaHostRegisterDefault));
  OK(cuCtxGetCurrent(&primary));
  if (functions[0] == nullptr) WarmUpProcess();
  for (unsigned i = 0; i < kWords; ++i) pinned[i] = registered[i] = pageable[i] = i;
  for (unsigned*& buffer : buffers) OK(cudaMalloc(&buffer, 2 << 20));
  OK(cudaMalloc(&freed, 256 << 20));
  OK(cudaFree(freed));
  freed += 32 << 20;  // to the middle, which what is allocated next leaves alone
  OK(cudaMemset(device, 0, sizeof results));
  OK(cudaDeviceSynchronize());
}

void StartGreenContext() {
  CUdevResource all, part;
  CUdevResourceDesc description;
  unsigned parts = 1;
  OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevSmResourceSplitByCount(&part, &parts, &all, nullptr, 0, 8));
  OK(cuDevResourceGenerateDesc(&description, &part, 1));
  OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  OK(cuCtxFromGreenCtx(&green_context, green));
  CUstream stream;
  OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  WarmUp(stream);
  OK(cudaStreamDestroy(stream));
}

int Run(void (*program)()) {
  try {
    Start();
    program();
    OK(cudaGetLastError());
    OK(cudaHostUnregister(registered));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(device));
    for (unsigned* buffer : buffers) OK(cudaFree(buffer));
  } catch (const Stop&) {
  }
  return first_error == 0 ? kRight : IsFault(first_error) ? kFaulted : kCallFailed;
}

// ---- The host's side of orderings

void Pause() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

// The threads never end. Driver 580 can deadlock, with no tool attached, when one ends that has used its own default
// stream while others are calling CUDA.
void InThreads(const std::vector<std::function<void()>>& bodies) {
  static std::atomic<size_t> unfinished;
  unfinished = bodies.size();
  for (const auto& body : bodies) {
    std::thread([&body] {
      try {
        OK(cudaSetDevice(0));
        body();
      } catch (const Stop&) {
      }
      --unfinished;
      for (;;) pause();
    }).detach();
  }
  while (unfinished != 0) Pause();
  if (first_error != 0) throw Stop{};
}

constexpr unsigned kRaised = 1 << 20;
void Raise(void* word) { __atomic_store_n(static_cast<unsigned*>(word), kRaised, __ATOMIC_RELEASE); }
void RaiseUnlessFailed(cudaStream_t, cudaError_t error, void* word) {
  if (error == cudaSuccess) Raise(word);
}
void Nothing(void*) {}

// A query would itself order the stream, so the first comes only when a fault has become likely.
void AwaitRaised(unsigned* word, cudaStream_t stream) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != kRaised) {
    if (std::chrono::steady_clock::now() > patience) READY(cudaStreamQuery(stream));
    Pause();
  }
}

// ---- Parameters. A pitched copy moves the first 16 of each 32 bytes.

using Nodes = std::vector<cudaGraphNode_t>;

Nodes TailOf(cudaStream_t stream, cudaGraph_t* graph = nullptr) {
  cudaStreamCaptureStatus status;
  const cudaGraphNode_t* nodes;
  size_t count;
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, graph, &nodes, nullptr, &count));
  return {nodes, nodes + count};
}

cudaMemcpy3DParms Pitched(void* to, void* from, size_t rows, size_t layers) {
  cudaMemcpy3DParms copy{};
  copy.dstPtr = {to, 32, 16, rows};
  copy.srcPtr = {from, 32, 16, rows};
  copy.extent = {16, rows, layers};
  copy.kind = cudaMemcpyDefault;
  return copy;
}

cudaMemcpy3DBatchOp PitchedInBatch(void* to, void* from) {
  cudaMemcpy3DBatchOp copy{};
  copy.dst.type = copy.src.type = cudaMemcpyOperandTypePointer;
  copy.dst.op.ptr = {to, 32, 2};
  copy.src.op.ptr = {from, 32, 2};
  copy.extent = {16, 2, 1};
  copy.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  return copy;
}
