// Correct programs that progress markers could break. Each checks its own behaviour, and culprit must find no error.
#include <cooperative_groups.h>

#include <thread>

__global__ void primary(volatile int* flags) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  for (const long long start = Now(); flags[0] == 0 && Now() - start < 500000000;) {
  }
  flags[1] = flags[0];
}

// The first kernel only sees the second one's flag if the two overlap.
SCENE(programmatic_launch) {
  int* flags = nullptr;
  cudaDeviceProp device{};
  const cudaStream_t stream = NewStream();
  OK(cudaGetDeviceProperties(&device, 0));
  OK(cudaMallocHost(&flags, 2 * sizeof(int)));
  OK(LaunchDependent(stream, flags, 0));
  for (int round = 0; round < 3; ++round) {
    OK(cudaStreamSynchronize(stream));
    flags[0] = flags[1] = 0;
    primary<<<1, 1, 0, stream>>>(flags);
    OK(LaunchDependent(stream, flags, 0));
    OK(cudaStreamSynchronize(stream));
    REQUIRE(flags[1] == 1 || device.major < 9);
  }
  OK(cudaFreeHost(flags));
  OK(cudaStreamDestroy(stream));
}

SCENE(free_behind_trigger) {
  int* flags = nullptr;
  const cudaStream_t stream = NewStream();
  OK(cudaMalloc(&flags, 2 * sizeof(int)) || cudaMemsetAsync(flags, 0, 2 * sizeof(int), stream));
  primary<<<1, 1, 0, stream>>>(flags);  // waited for
  OK(cudaFree(flags));                  // blame
  OK(cudaStreamDestroy(stream));
}

SCENE(launch_completion_event) {
  int* flags = nullptr;
  const cudaStream_t stream = NewStream();
  const cudaStream_t other = NewStream();
  OK(cudaMallocHost(&flags, 2 * sizeof(int)));
  store<<<1, 1, 0, other>>>(flags, 0, 0);  // loading a kernel waits for the others
  for (int round = 0; round < 3; ++round) {
    OK(cudaDeviceSynchronize());
    flags[0] = flags[1] = 0;
    LaunchAhead(stream, other, primary, flags);
    store<<<1, 1, 0, other>>>(flags, 0, 0);
    OK(cudaDeviceSynchronize());
    REQUIRE(flags[1] == 1);
  }
  OK(cudaFreeHost(flags));
  OK(cudaStreamDestroy(stream));
  OK(cudaStreamDestroy(other));
}

__global__ void count_blocks(int* counts) {
  atomicAdd(counts, 1);
  cooperative_groups::this_grid().sync();
  counts[1] = counts[0];
}

SCENE(cooperative_launch) {
  int* counts = nullptr;
  int host[2] = {};
  void* arguments[] = {&counts};
  OK(cudaMalloc(&counts, sizeof host));
  OK(cudaMemset(counts, 0, sizeof host));
  for (int i = 0; i < 3; ++i) OK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(count_blocks), 8, 1, arguments));
  OK(cudaMemcpy(host, counts, sizeof host, cudaMemcpyDeviceToHost));
  REQUIRE(host[1] == 24);
  OK(cudaFree(counts));
}

// A capture in the strictest mode is open while another thread makes its first launches, on more streams than one
// block of marker slots serves.
SCENE(capture_beside_launches) {
  const cudaStream_t captured = NewStream();
  cudaStream_t others[300];
  for (cudaStream_t& stream : others) stream = NewStream();
  cudaGraph_t graph = nullptr;
  spin<<<1, 1, 0, captured>>>(0);
  OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  spin<<<1, 1, 0, captured>>>(0);
  std::thread([&] {
    for (const cudaStream_t stream : others) spin<<<1, 1, 0, stream>>>(0);
    OK(cudaGetLastError());
  }).join();
  spin<<<1, 1, 0, captured>>>(0);
  OK(cudaStreamEndCapture(captured, &graph));
  size_t nodes = 0;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  REQUIRE(nodes == 2);
  OK(cudaDeviceSynchronize());
  OK(cudaGraphDestroy(graph));
  OK(cudaStreamDestroy(captured));
  for (const cudaStream_t stream : others) OK(cudaStreamDestroy(stream));
}

CUstream NewGreenStream(CUgreenCtx& green) {
  CUdevResource all{};
  CUdevResource part{};
  CUdevResourceDesc description = nullptr;
  CUstream stream = nullptr;
  unsigned groups = 1;
  OK(cudaFree(nullptr));
  OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 16));
  OK(cuDevResourceGenerateDesc(&description, &part, 1));
  OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  return stream;
}

SCENE(green_context) {
  for (int round = 0; round < 2; ++round) {
    CUgreenCtx green = nullptr;
    const CUstream stream = NewGreenStream(green);
    for (int i = 0; i < 3; ++i) spin<<<1, 1, 0, stream>>>(1);
    OK(cudaGetLastError());
    OK(cudaStreamSynchronize(stream));
    OK(cuStreamDestroy(stream));
    OK(cuGreenCtxDestroy(green));
    spin<<<1, 1>>>(1);
    OK(cudaDeviceSynchronize());
  }
}

// The green context is never named or made current, so only its stream tells whose it is.
SCENE(sync_covers_green_stream) {
  CUgreenCtx green = nullptr;
  const CUstream stream = NewGreenStream(green);
  int* cell = nullptr;
  int value = 1;
  OK(cudaMalloc(&cell, sizeof value));
  OK(cudaMemsetAsync(cell, 0, sizeof value, stream));
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost));
  OK(cudaFree(cell));
  OK(cuStreamDestroy(stream));
  OK(cuGreenCtxDestroy(green));
}

SCENE(two_contexts) {
  OK(cuInit(0));
  CUcontext contexts[2] = {};
#if CUDA_VERSION >= 13000
  for (CUcontext& context : contexts) OK(cuCtxCreate(&context, nullptr, 0, 0));
#else
  for (CUcontext& context : contexts) OK(cuCtxCreate(&context, 0, 0));
#endif
  for (int i = 0; i < 6; ++i) {
    if (i == 4) OK(cuCtxDestroy(contexts[0]));
    OK(cuCtxSetCurrent(contexts[i < 4 ? i % 2 : 1]));
    spin<<<1, 1>>>(1);
    OK(cudaGetLastError());
    OK(cuCtxSynchronize());
  }
  OK(cuCtxDestroy(contexts[1]));
}

// The GPU is simply the bottleneck.
SCENE(full_queue) {
  spin<<<1, 1>>>(100);
  for (int i = 0; i < 3000; ++i) spin<<<1, 1>>>(0);
  OK(cudaDeviceSynchronize());
}
