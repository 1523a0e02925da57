// Correct programs whose records test_records.py holds against what the real runtime and driver pass: records NAME.
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "require.h"

__device__ int table[1000];
char* device;
int* total;
cudaStream_t stream, side;

struct Pointers {
  int* each[300];
};

__global__ void add(int* to, int amount) { *to += amount; }
__global__ void first_of(Pointers pointers) { *pointers.each[0] = 0; }
__global__ void until(int* count, int end, cudaGraphConditionalHandle again) {
  cudaGraphSetConditional(again, *count < end);
}

// CUDA 13 gave the functions with edge data the plain names.
#if CUDART_VERSION < 13000
#define cudaGraphAddNode cudaGraphAddNode_v2
#endif

void Copies() {
  void *address, *pinned;
  OK(cudaGetSymbolAddress(&address, table));
  OK(cuMemHostAlloc(&pinned, 64, 0) || cuMemcpy((CUdeviceptr)pinned, (CUdeviceptr)device, 64) || cuMemFreeHost(pinned));
  cudaArray_t array;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  OK(cudaMalloc3DArray(&array, &format, {8, 8, 2}));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {device, 64, 32, 8};
  copy.dstArray = array;
  copy.extent = {8, 8, 2};
  copy.kind = cudaMemcpyDeviceToDevice;
  OK(cudaMemcpy3D(&copy) || cudaDeviceSynchronize() || cudaFreeArray(array));

  CUdeviceptr to[] = {(CUdeviceptr)device, (CUdeviceptr)device + 64};
  CUdeviceptr from[] = {to[0] + 1024, to[1] + 1024};
  size_t sizes[] = {16, 32}, start = 0;
  CUmemcpyAttributes attributes{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
#if CUDART_VERSION < 13000
  size_t failed;
  OK(cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &start, 1, &failed, stream));
#else
  OK(cuMemcpyBatchAsync(to, from, sizes, 2, &attributes, &start, 1, stream));
#endif
  Pointers pointers;
  for (int*& pointer : pointers.each) pointer = total;
  first_of<<<1, 1, 0, stream>>>(pointers);
  OK(cudaLaunchHostFunc(
      stream, [](void*) {}, nullptr));
  OK(cuStreamWaitValue32(stream, (CUdeviceptr)total, 0, CU_STREAM_WAIT_VALUE_EQ));
}

cudaGraph_t Capture(int amount, cudaGraph_t graph = nullptr) {
  const auto mode = cudaStreamCaptureModeGlobal;
  OK(graph != nullptr ? cudaStreamBeginCaptureToGraph(side, graph, nullptr, nullptr, 0, mode)
                      : cudaStreamBeginCapture(side, mode));
  add<<<1, 1, 0, side>>>(total, amount);
  OK(cudaStreamEndCapture(side, &graph));
  return graph;
}

// Runs the graph twice and destroys it.
void Expect(int sum, cudaGraph_t graph, unsigned long long flags = 0, cudaGraph_t update = nullptr) {
  cudaGraphExec_t executable;
  cudaGraphExecUpdateResultInfo result;
  OK(cudaGraphInstantiate(&executable, graph, flags));
  if (update != nullptr) OK(cudaGraphExecUpdate(executable, update, &result) || cudaGraphDestroy(update));
  for (int round = 0; round < 2; ++round) {
    *total = 0;
    OK(cudaGraphLaunch(executable, stream) || cudaStreamSynchronize(stream));
    REQUIRE(*total == sum);
  }
  OK(cudaGraphExecDestroy(executable) || cudaGraphDestroy(graph));
}

void Graphs() {
  Expect(1, Capture(1), cudaGraphInstantiateFlagDeviceLaunch);
  Expect(2, Capture(1), 0, Capture(2));

  cudaGraph_t graph, child = Capture(10);
  cudaGraphNode_t node;
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  cudaGraph_t body = loop.conditional.phGraph_out[0];
  OK(cudaGraphAddChildGraphNode(&node, body, nullptr, 0, child) || cudaGraphDestroy(child));
  OK(cudaStreamBeginCaptureToGraph(side, body, &node, nullptr, 1, cudaStreamCaptureModeGlobal));
  until<<<1, 1, 0, side>>>(total, 30, loop.conditional.handle);
  OK(cudaStreamEndCapture(side, nullptr));
  Expect(30, graph);

  int amount = 7;
  void* arguments[] = {&total, &amount};
  cudaGraphNodeParams kernel{cudaGraphNodeTypeKernel};
  kernel.kernel.func = reinterpret_cast<void*>(add);
  kernel.kernel.gridDim = kernel.kernel.blockDim = dim3(1);
  kernel.kernel.kernelParams = arguments;
  OK(cudaGraphCreate(&graph, 0) || cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &kernel));
  Expect(7, graph);
}

void Green() {
  CUdevResource all, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUcontext context;
  unsigned groups = 1;
  OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 16));
  OK(cuDevResourceGenerateDesc(&description, &part, 1));
  OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM) || cuCtxFromGreenCtx(&context, green));
  OK(cuCtxPushCurrent(context) || cuCtxSynchronize() || cuCtxPopCurrent(&context));  // before any call names it
  CUevent event;
  OK(cuEventCreate(&event, 0) || cuGreenCtxRecordEvent(green, event) || cuEventSynchronize(event));
  OK(cuEventDestroy(event) || cuGreenCtxDestroy(green));
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  OK(cudaMalloc(&device, 4096) || cudaHostAlloc(&total, sizeof *total, 0));
  OK(cudaStreamCreate(&stream) || cudaStreamCreate(&side));
  const std::string name = argv[1];
  name == "copies" ? Copies() : name == "graphs" ? Graphs() : Green();
  OK(cudaDeviceSynchronize() || cudaStreamDestroy(stream) || cudaStreamDestroy(side));
  OK(cudaFree(device) || cudaFreeHost(total));
}
