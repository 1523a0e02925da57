// Device faults and hangs.
#include <cassert>

CUstream NewGreenStream(CUgreenCtx& green);
__global__ void primary(volatile int* flags);

int* NewBuffer() {
  int* data = nullptr;
  OK(cudaMalloc(&data, 4096));
  return data;
}

SCENE(fault_after_reset) {
  spin<<<1, 1>>>(1);
  OK(cudaDeviceSynchronize());
  OK(cudaDeviceReset());
  int* data = NewBuffer();
  store<<<1, 1>>>(data, 0, 5);
  store<<<1, 1>>>(data, kFarAway, 5);  // blame
  store<<<1, 1>>>(data, 0, 5);
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  cudaDeviceReset();
}

SCENE(fault_in_green_context) {
  CUgreenCtx green = nullptr;
  const CUstream stream = NewGreenStream(green);
  int* data = NewBuffer();
  store<<<1, 1, 0, stream>>>(data, 0, 5);
  store<<<1, 1, 0, stream>>>(data, kFarAway, 5);  // blame
  store<<<1, 1, 0, stream>>>(data, 0, 5);
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
}

// No marker may part the pair, so both are suspects.
SCENE(fault_in_dependent_launch) {
  const cudaStream_t stream = NewStream();
  int* flags = NewBuffer();
  OK(cudaMemsetAsync(flags, 0, 8, stream));
  OK(LaunchDependent(stream, flags, 2));
  OK(cudaStreamSynchronize(stream));
  primary<<<1, 1, 0, stream>>>(flags);
  OK(LaunchDependent(stream, flags, kFarAway));
  spin<<<1, 1, 0, stream>>>(1);
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
}

// Launches into `stream`, and lets `other` go on as soon as that kernel has started.
template <typename... Parameters, typename... Arguments>
void LaunchAhead(cudaStream_t stream, cudaStream_t other, void (*kernel)(Parameters...), Arguments... arguments) {
  cudaEvent_t started = nullptr;
  OK(cudaEventCreateWithFlags(&started, cudaEventDisableTiming));
  cudaLaunchAttribute attribute{cudaLaunchAttributeLaunchCompletionEvent};
  attribute.val.launchCompletionEvent.event = started;
  const cudaLaunchConfig_t config{1, 1, 0, stream, &attribute, 1};
  OK(cudaLaunchKernelEx(&config, kernel, arguments...));  // launch ahead
  OK(cudaStreamWaitEvent(other, started));
  OK(cudaEventDestroy(started));
}

// The other stream's sync says nothing of the kernel that it waited for.
SCENE(fault_after_its_event) {
  const cudaStream_t stream = NewStream();
  const cudaStream_t other = NewStream();
  int* data = NewBuffer();
  store<<<1, 1, 0, other>>>(data, 0, 0);  // loading a kernel waits for the others
  LaunchAhead(stream, other, store, data, kFarAway, 500);
  store<<<1, 1, 0, other>>>(data + 1, 0, 0);
  OK(cudaStreamSynchronize(other));
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

// Nor does that kernel hold the other stream back.
SCENE(fault_behind_early_event) {
  const cudaStream_t stream = NewStream();
  const cudaStream_t other = NewStream();
  int* data = NewBuffer();
  store<<<1, 1, 0, other>>>(data, 0, 0);
  LaunchAhead(stream, other, store, data, 0, 500);
  store<<<1, 1, 0, other>>>(data + 1, kFarAway, 0);  // blame
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

__global__ void check_index(int index) {
  Pause(20);
  assert(index < 4);
}

__global__ void check_block(unsigned blocks, int ms) {
  Pause(ms);
  assert(blockIdx.x < blocks);
}

SCENE(assert_in_larger_grid) {
  const cudaStream_t busy = NewStream();
  const cudaStream_t checks = NewStream();
  check_block<<<1, 1, 0, busy>>>(2, 0);
  OK(cudaDeviceSynchronize());
  check_block<<<2, 1, 0, busy>>>(2, 500);
  check_block<<<3, 1, 0, checks>>>(2, 20);  // blame
  REQUIRE(cudaStreamSynchronize(checks) == cudaErrorAssert);
}

__device__ void spin(int* ms) { assert(*ms == 0); }

namespace {
__global__ void calls_overload(int ms) {
  Pause(ms);
  spin(&ms);
}

__global__ void unnamed(int ms) {
  Pause(ms);
  assert(ms == 0);
}
}  // namespace

void AssertBesideSpin(void (*kernel)(int)) {
  const cudaStream_t busy = NewStream();
  const cudaStream_t checks = NewStream();
  kernel<<<1, 1, 0, checks>>>(0);
  spin<<<1, 1, 0, busy>>>(0);
  OK(cudaDeviceSynchronize());
  spin<<<1, 1, 0, busy>>>(1500);
  kernel<<<1, 1, 0, checks>>>(20);  // blame
  REQUIRE(cudaStreamSynchronize(checks) == cudaErrorAssert);
}

SCENE(assert_beside_other_work) { AssertBesideSpin(check_index); }
SCENE(assert_in_overload) { AssertBesideSpin(calls_overload); }
SCENE(assert_in_unnamed_namespace) { AssertBesideSpin(unnamed); }

SCENE(fault_beside_other_work) {
  const cudaStream_t busy = NewStream();
  const cudaStream_t stores = NewStream();
  int* data = NewBuffer();
  store<<<1, 1, 0, stores>>>(data, 0, 0);
  spin<<<1, 1, 0, busy>>>(0);
  OK(cudaDeviceSynchronize());
  spin<<<1, 1, 0, busy>>>(1500);
  store<<<1, 1, 0, stores>>>(data, kFarAway, 20);  // blame
  cudaStreamSynchronize(stores);                   // with a GPU dump, this may succeed
}

// The second stream is busy too, but only waiting for the first.
SCENE(fault_before_event) {
  const cudaStream_t first = NewStream();
  const cudaStream_t second = NewStream();
  int* data = NewBuffer();
  cudaEvent_t stored = nullptr;
  OK(cudaEventCreate(&stored));
  store<<<1, 1, 0, first>>>(data, kFarAway, 30);  // blame
  OK(cudaEventRecord(stored, first));
  OK(cudaStreamWaitEvent(second, stored));
  store<<<1, 1, 0, second>>>(data, 0, 0);
  REQUIRE(cudaStreamSynchronize(second) == cudaErrorIllegalAddress);
}

SCENE(fault_in_forked_graph) {
  const cudaStream_t trunk = NewStream();
  const cudaStream_t branch = NewStream();
  int* data = NewBuffer();
  cudaEvent_t event = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaEventCreate(&event));
  OK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
  store<<<1, 1, 0, trunk>>>(data, 0, 0);
  OK(cudaEventRecord(event, trunk));
  OK(cudaStreamWaitEvent(branch, event));
  store<<<1, 1, 0, trunk>>>(data, 1, 0);
  store<<<1, 1, 0, branch>>>(data, 2, 40);
  store<<<1, 1, 0, branch>>>(data, kFarAway, 5);  // blame
  OK(cudaEventRecord(event, branch));
  OK(cudaStreamWaitEvent(trunk, event));
  store<<<1, 1, 0, trunk>>>(data, 3, 0);
  OK(cudaStreamEndCapture(trunk, &graph));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphLaunch(executable, trunk));  // replay
  REQUIRE(cudaStreamSynchronize(trunk) == cudaErrorIllegalAddress);
}

// Run with CUDA_LAUNCH_BLOCKING=1.
SCENE(fault_in_blocking_launch) {
  int* data = NewBuffer();
  store<<<1, 1>>>(data, 0, 0);
  store<<<1, 1>>>(data, kFarAway, 0);  // blame
  REQUIRE(cudaGetLastError() == cudaErrorIllegalAddress);
}

// Run with a small --max-size: the buffer and the graph are made long before the oldest call that is kept.
SCENE(fault_after_rotation) {
  const cudaStream_t stream = NewStream();
  int* data = NewBuffer();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  store<<<1, 1, 0, stream>>>(data, 0, 0);
  store<<<1, 1, 0, stream>>>(data, kFarAway, 0);  // blame
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphDestroy(graph));
  for (int i = 0; i < 700000; ++i) store<<<1, 1, 0, stream>>>(data, i % 1000, 0);
  OK(cudaGraphLaunch(executable, stream));
  REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
}

// Untraced, the queue has room for all of them.
SCENE(hang_in_full_queue) {
  const cudaStream_t stream = NewStream();
  spin<<<1, 1, 0, stream>>>(7000);                             // blame
  for (int i = 0; i < 600; ++i) spin<<<1, 1, 0, stream>>>(0);  // waiting
}

SCENE(hang_in_shared_channels) {
  for (int i = 0; i < 9; ++i) spin<<<1, 1, 0, NewStream()>>>(7000);  // blame
  OK(cudaDeviceSynchronize());                                       // waiting
}

SCENE(hang_in_marked_branches) {
  const cudaStream_t origin = NewStream();
  cudaEvent_t fork = nullptr, join = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaEventCreate(&fork) || cudaEventCreate(&join));
  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeRelaxed) || cudaEventRecord(fork, origin));
  for (int i = 0; i < 9; ++i) {
    const cudaStream_t branch = NewStream();
    OK(cudaStreamWaitEvent(branch, fork));
    spin<<<1, 1, 0, branch>>>(3500);
    OK(cudaEventRecord(join, branch) || cudaStreamWaitEvent(origin, join));
  }
  OK(cudaStreamEndCapture(origin, &graph) || cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphLaunch(executable, origin));  // blame
  OK(cudaStreamSynchronize(origin));        // waiting
}

__global__ void count_down(int* ms) {
  Pause(*ms);
  *ms = 0;
}

SCENE(hang_by_race) {
  const cudaStream_t stream = NewStream();
  const int stale = 7000;
  int* ms = nullptr;
  OK(cudaMalloc(&ms, sizeof(int)) || cudaMemset(ms, 0, sizeof(int)));
  count_down<<<1, 1>>>(ms);  // loads the kernel, which would wait
  OK(cudaMemcpy(ms, &stale, sizeof(int), cudaMemcpyHostToDevice) || cudaDeviceSynchronize());
  spin<<<1, 1>>>(200);
  OK(cudaMemsetAsync(ms, 0, sizeof(int)));
  count_down<<<1, 1, 0, stream>>>(ms);  // blame
  OK(cudaStreamSynchronize(stream));    // waiting
}

SCENE(hang) {
  const cudaStream_t stream = NewStream();
  spin<<<1, 1, 0, stream>>>(1);
  spin<<<1, 1, 0, stream>>>(7000);  // blame
  spin<<<1, 1, 0, stream>>>(1);
  OK(cudaStreamSynchronize(stream));  // waiting
  OK(cudaStreamDestroy(stream));
}
