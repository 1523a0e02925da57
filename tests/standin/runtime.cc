// The stand-in runtime: a last-error slot, lazy start-up, and driver calls nested in each of its own.
#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "tests/standin/standin.h"
#include "tests/standin/tools_hook.h"

namespace standin {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local int current_device = 0;
thread_local bool in_host_function = false;
std::atomic<bool> unloading = false;

CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// The real one makes these calls before it reports the entry of the call that caused them.
void Start() {
  static std::once_flag once;
  std::call_once(once, [] {
    int devices = 0;
    cuInit(0);
    cuDeviceGetCount(&devices);
    std::atexit([] { unloading = true; });
  });
}

CUresult LoadKernel(const Kernel& kernel) {
  static constexpr std::array<uint32_t, 6> kFatBinaryWrapper = {0x466243b1, 1};
  static constexpr std::array<uint32_t, 6> kForAnotherGpu = {0x466243b1, 1, 1};
  static std::array<std::atomic<bool>, 64> loaded;
  const bool fits = kernel.fault != cudaErrorNoKernelImageForDevice;
  if (fits && loaded.at(static_cast<size_t>(kernel.module)).exchange(true)) return CUDA_SUCCESS;
  CUlibrary library = nullptr;
  CUkernel handle = nullptr;
  cuLibraryLoadData(&library, (fits ? kFatBinaryWrapper : kForAnotherGpu).data(), nullptr, nullptr, 0, nullptr, nullptr,
                    0);
  return cuLibraryGetKernel(&handle, library, kernel.name);
}

CUresult UseContext() {
  if (HasLiveContext()) return CUDA_SUCCESS;
  CUcontext context = nullptr;
  cuCtxSynchronize();  // nested calls may fail harmlessly
  const CUresult result = cuDevicePrimaryCtxRetain(&context, current_device);
  return result != CUDA_SUCCESS ? result : cuCtxSetCurrent(context);
}

// Null for a device that does not exist.
CUcontext ContextOf(int device) {
  CUcontext context = nullptr;
  cuDevicePrimaryCtxRetain(&context, device);
  return context;
}

CUresult SetDevice(int device) {
  CUcontext context = ContextOf(device);
  if (context == nullptr) return CUDA_ERROR_INVALID_DEVICE;
  current_device = device;
  return cuCtxSetCurrent(context);
}

template <typename Parameters, typename Body>
[[gnu::always_inline]] inline cudaError_t Call(const Function& function, const Parameters& parameters, Body body) {
  Start();
  if (in_host_function) return last_error = cudaErrorNotPermitted;
  return Reported(function, &parameters, [&] {
    CUresult result = unloading ? CUDA_ERROR_DEINITIALIZED : UseContext();
    if (result == CUDA_SUCCESS) result = body();
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) last_error = static_cast<cudaError_t>(result);
    return static_cast<cudaError_t>(result);
  });
}

CUresult Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, CUstream stream) {
  if (kind == cudaMemcpyHostToDevice) return cuMemcpyHtoDAsync_v2(Address(to), from, bytes, stream);
  if (kind == cudaMemcpyDeviceToHost) return cuMemcpyDtoHAsync_v2(to, Address(from), bytes, stream);
  return cuMemcpyDtoDAsync_v2(Address(to), Address(from), bytes, stream);
}

CUresult LaunchHostFunction(CUstream stream, cudaHostFn_t function, void* data) {
  using Job = std::pair<cudaHostFn_t, void*>;
  const auto run = [](void* kept) {
    const std::unique_ptr<Job> job(static_cast<Job*>(kept));
    in_host_function = true;
    job->first(job->second);
    in_host_function = false;
  };
  return cuLaunchHostFunc(stream, run, new Job(function, data));
}

template <typename Parameters>
[[gnu::always_inline]] inline cudaError_t Launch(Function function, const Parameters& launch, CUstream null_stream) {
  const auto& kernel = *static_cast<const Kernel*>(launch.func);
  Start();
  const bool has_image = LoadKernel(kernel) != CUDA_ERROR_NO_BINARY_FOR_GPU;
  function.kernel = has_image ? kernel.name : nullptr;
  return Call(function, launch, [&] {
    if (!has_image) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    return cuLaunchKernel(reinterpret_cast<CUfunction>(Address(&kernel) + 1), launch.gridDim.x, launch.gridDim.y,
                          launch.gridDim.z, launch.blockDim.x, launch.blockDim.y, launch.blockDim.z,
                          static_cast<unsigned>(launch.sharedMem),
                          launch.stream != nullptr ? launch.stream : null_stream, launch.args, nullptr);
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier, readability-identifier-naming)
#define NAMED(name, version, ...) \
  { CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name##_##version, #name, __VA_ARGS__ }
#define UNPACK(...) __VA_ARGS__
#define DEFINE(name, version, signature, arguments, driver_call)                                                 \
  cudaError_t name signature {                                                                                   \
    return Call(NAMED(name, version), name##_##version##_params{UNPACK arguments}, [&] { return driver_call; }); \
  }

extern "C" {

// clang-format off
DEFINE(cudaSetDevice, v3020, (int device), (device), SetDevice(device))
DEFINE(cudaGetDevice, v3020, (int* device), (device), cuCtxGetDevice(device))
DEFINE(cudaGetDeviceCount, v3020, (int* count), (count), cuDeviceGetCount(count))
DEFINE(cudaMemGetInfo, v3020, (size_t* free, size_t* total), (free, total), cuMemGetInfo_v2(free, total))

DEFINE(cudaMalloc, v3020, (void** pointer, size_t bytes), (pointer, bytes),
       cuMemAlloc_v2(reinterpret_cast<CUdeviceptr*>(pointer), bytes))
DEFINE(cudaFree, v3020, (void* pointer), (pointer), pointer != nullptr ? cuMemFree_v2(Address(pointer)) : CUDA_SUCCESS)
DEFINE(cudaMallocAsync, v11020, (void** pointer, size_t bytes, cudaStream_t stream), (pointer, bytes, stream),
       cuMemAllocAsync(reinterpret_cast<CUdeviceptr*>(pointer), bytes, stream))
DEFINE(cudaFreeAsync, v11020, (void* pointer, cudaStream_t stream), (pointer, stream),
       pointer != nullptr ? cuMemFreeAsync(Address(pointer), stream) : CUDA_SUCCESS)
DEFINE(cudaMallocHost, v3020, (void** pointer, size_t bytes), (pointer, bytes), cuMemAllocHost_v2(pointer, bytes))
DEFINE(cudaFreeHost, v3020, (void* pointer), (pointer), cuMemFreeHost(pointer))
DEFINE(cudaMemcpy, v3020, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind), (to, from, bytes, kind),
       kind == cudaMemcpyHostToDevice   ? cuMemcpyHtoD_v2(Address(to), from, bytes)
       : kind == cudaMemcpyDeviceToHost ? cuMemcpyDtoH_v2(to, Address(from), bytes)
                                        : Copy(to, from, bytes, kind, nullptr))
DEFINE(cudaMemcpyAsync, v3020, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream),
       (to, from, bytes, kind, stream), Copy(to, from, bytes, kind, stream))
DEFINE(cudaMemset, v3020, (void* to, int value, size_t bytes), (to, value, bytes),
       cuMemsetD8Async(Address(to), static_cast<unsigned char>(value), bytes, nullptr))
DEFINE(cudaMemsetAsync, v3020, (void* to, int value, size_t bytes, cudaStream_t stream), (to, value, bytes, stream),
       cuMemsetD8Async(Address(to), static_cast<unsigned char>(value), bytes, stream))

DEFINE(cudaDeviceCanAccessPeer, v4000, (int* can, int device, int peer), (can, device, peer),
       cuDeviceCanAccessPeer(can, device, peer))
DEFINE(cudaDeviceEnablePeerAccess, v4000, (int peer, unsigned flags), (peer, flags),
       cuCtxEnablePeerAccess(ContextOf(peer), flags))
DEFINE(cudaDeviceDisablePeerAccess, v4000, (int peer), (peer), cuCtxDisablePeerAccess(ContextOf(peer)))
DEFINE(cudaMemcpyPeer, v4000, (void* to, int to_device, const void* from, int from_device, size_t bytes),
       (to, to_device, from, from_device, bytes),
       cuMemcpyPeer(Address(to), ContextOf(to_device), Address(from), ContextOf(from_device), bytes))
DEFINE(cudaMemcpyPeerAsync, v4000,
       (void* to, int to_device, const void* from, int from_device, size_t bytes, cudaStream_t stream),
       (to, to_device, from, from_device, bytes, stream),
       cuMemcpyPeerAsync(Address(to), ContextOf(to_device), Address(from), ContextOf(from_device), bytes, stream))

DEFINE(cudaStreamCreate, v3020, (cudaStream_t* stream), (stream), cuStreamCreate(stream, 0))
DEFINE(cudaStreamCreateWithFlags, v5000, (cudaStream_t* stream, unsigned flags), (stream, flags),
       cuStreamCreate(stream, flags))
DEFINE(cudaStreamDestroy, v5050, (cudaStream_t stream), (stream), cuStreamDestroy_v2(stream))
DEFINE(cudaStreamSynchronize, v3020, (cudaStream_t stream), (stream), cuStreamSynchronize(stream))
DEFINE(cudaStreamSynchronize_ptsz, v7000, (cudaStream_t stream), (stream),
       cuStreamSynchronize(stream != nullptr ? stream : CU_STREAM_PER_THREAD))
DEFINE(cudaStreamQuery, v3020, (cudaStream_t stream), (stream), cuStreamQuery(stream))
DEFINE(cudaStreamWaitEvent, v3020, (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags),
       cuStreamWaitEvent(stream, event, flags))
DEFINE(cudaLaunchHostFunc, v10000, (cudaStream_t stream, cudaHostFn_t function, void* data), (stream, function, data),
       LaunchHostFunction(stream, function, data))

DEFINE(cudaEventCreate, v3020, (cudaEvent_t* event), (event), cuEventCreate(event, 0))
DEFINE(cudaEventCreateWithFlags, v3020, (cudaEvent_t* event, unsigned flags), (event, flags),
       cuEventCreate(event, flags))
DEFINE(cudaEventDestroy, v3020, (cudaEvent_t event), (event), cuEventDestroy_v2(event))
DEFINE(cudaEventRecord, v3020, (cudaEvent_t event, cudaStream_t stream), (event, stream), cuEventRecord(event, stream))
DEFINE(cudaEventSynchronize, v3020, (cudaEvent_t event), (event), cuEventSynchronize(event))
DEFINE(cudaEventQuery, v3020, (cudaEvent_t event), (event), cuEventQuery(event))

DEFINE(cudaStreamBeginCapture, v10000, (cudaStream_t stream, cudaStreamCaptureMode mode), (stream, mode),
       cuStreamBeginCapture_v2(stream, static_cast<CUstreamCaptureMode>(mode)))
DEFINE(cudaStreamEndCapture, v10000, (cudaStream_t stream, cudaGraph_t* graph), (stream, graph),
       cuStreamEndCapture(stream, graph))
DEFINE(cudaGraphInstantiate, v12000, (cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags),
       (executable, graph, flags), cuGraphInstantiateWithFlags(executable, graph, flags))
DEFINE(cudaGraphLaunch, v10000, (cudaGraphExec_t graph, cudaStream_t stream), (graph, stream),
       cuGraphLaunch(graph, stream))
DEFINE(cudaGraphDestroy, v10000, (cudaGraph_t graph), (graph), cuGraphDestroy(graph))
DEFINE(cudaGraphExecDestroy, v10000, (cudaGraphExec_t graph), (graph), cuGraphExecDestroy(graph))
// clang-format on

cudaError_t cudaDeviceSynchronize() { return Call(NAMED(cudaDeviceSynchronize, v3020), 0, cuCtxSynchronize); }

cudaError_t cudaDeviceReset() {
  return Call(NAMED(cudaDeviceReset, v3020), 0, [] { return cuDevicePrimaryCtxReset_v2(current_device); });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return Launch(NAMED(cudaLaunchKernel, v7000),
                cudaLaunchKernel_v7000_params{kernel, grid, block, arguments, shared_bytes, stream}, nullptr);
}

cudaError_t cudaLaunchKernel_ptsz(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                                  cudaStream_t stream) {
  return Launch(NAMED(cudaLaunchKernel_ptsz, v7000),
                cudaLaunchKernel_ptsz_v7000_params{kernel, grid, block, arguments, shared_bytes, stream},
                CU_STREAM_PER_THREAD);
}

// What <<<>>> compiles to. CUPTI reports it as cudaLaunchKernel.
[[gnu::alias("cudaLaunchKernel")]] cudaError_t __cudaLaunchKernel(const void*, dim3, dim3, void**, size_t,
                                                                  cudaStream_t);

cudaError_t cudaGetLastError() {
  Start();
  return Reported(NAMED(cudaGetLastError, v3020), nullptr, [] { return std::exchange(last_error, cudaSuccess); });
}

cudaError_t cudaPeekAtLastError() {
  Start();
  return Reported(NAMED(cudaPeekAtLastError, v3020), nullptr, [] { return last_error; });
}

const char* cudaGetErrorString(cudaError_t error) {
  const cudaGetErrorString_v3020_params parameters{error};
  return Reported(NAMED(cudaGetErrorString, v3020, nullptr, false), &parameters,
                  [&] { return error == cudaSuccess ? "no error" : "an error"; });
}
}
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace standin
