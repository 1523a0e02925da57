// Start-up, the devices and their primary contexts.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string>

#include "tests/standin/driver.h"

namespace standin {
namespace {

using LogCallback = void (*)(void* user, int level, char* message, size_t length);

std::atomic<Hook> tools_hook = nullptr;
std::atomic<Driver*> started = nullptr;
std::atomic<LogCallback> log_callback = nullptr;
thread_local CUcontext current = nullptr;
thread_local CUcontext pushed_over = nullptr;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

size_t DeviceCount() {
  const char* wanted = std::getenv("STANDIN_GPUS");
  return wanted != nullptr ? std::clamp(std::stoi(wanted), 1, kMostDevices) : 1;
}

void Start() {
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    void* library = dlopen(path, RTLD_NOW);
    if (void* entry = library != nullptr ? dlsym(library, "InitializeInjection") : nullptr) {
      reinterpret_cast<int (*)()>(entry)();
    }
  }
  // The real driver is of no use to a forked child either.
  pthread_atfork(nullptr, nullptr, [] { started = nullptr; });
  started = new Driver;
}

int Attribute(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
      return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
      return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return 227 << 10;
    default:
      return 0;
  }
}

CUresult AnswerText(char* out, int size, const char* text) {
  std::snprintf(out, static_cast<size_t>(size), "%s", text);
  return CUDA_SUCCESS;
}

}  // namespace

Driver::Driver() : devices(DeviceCount()) {
  for (int device = 0; HasDevice(device); ++device) *devices.at(device).legacy.queue = {device, true};
}

bool SetHook(Hook hook) {
  Hook first = nullptr;
  return tools_hook.compare_exchange_strong(first, hook) || first == hook;
}

void Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (const Hook hook = tools_hook) hook(domain, id, data);
}

void NotifyResource(CUpti_CallbackId id, CUcontext context, void* descriptor) {
  CUpti_ResourceData data{};
  data.context = context;
  data.resourceDescriptor = descriptor;
  Driver::lock->unlock();
  Notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
  Driver::lock->lock();
}

CUcontext CurrentContext() { return current; }

bool HasLiveContext() {
  Driver* driver = started;
  return current != nullptr && (driver == nullptr || !driver->Current().destroyed);
}

void Log(const char* message) {
  std::string text = message;
  if (const LogCallback callback = log_callback) callback(nullptr, 0, text.data(), text.size());
}

CUresult Locked(Needs needs, const std::function<CUresult(Driver&)>& body) {
  Driver* driver = started;
  if (driver == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  if (needs == Needs::kContext && current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  Gpus::Lock lock(driver->gpus.mutex);
  if (needs == Needs::kContext) {
    if (driver->Current().destroyed) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (const CUresult fault = driver->gpus.sticky_error(driver->CurrentOrdinal())) return fault;
  }
  Gpus::Lock* const outer = std::exchange(Driver::lock, &lock);
  const CUresult result = body(*driver);
  Driver::lock = outer;
  return result;
}

CUresult Driver::ForbidCapture() {
  if (captures.empty() || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  for (const auto& capture : captures) capture->invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

extern "C" {

CUresult cuInit(unsigned flags) {
  static std::once_flag once;
  std::call_once(once, Start);
  const cuInit_params parameters{flags};
  return Call(NAMED(cuInit), Needs::kDriver, &parameters, [](Driver&) { return CUDA_SUCCESS; });
}

CUresult cuDriverGetVersion(int* version) {
  return Reported(NAMED(cuDriverGetVersion), nullptr, [&] { return Answer(version, CUDA_VERSION); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Call(QUERY(cuDeviceGet, kDriver), [&](Driver& driver) {
    return driver.HasDevice(ordinal) ? Answer(device, ordinal) : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceGetCount(int* count) {
  return Call(QUERY(cuDeviceGetCount, kDriver), [&](Driver& driver) { return Answer(count, driver.devices.size()); });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  return Call(QUERY(cuDeviceGetName, kDriver), [&](Driver&) { return AnswerText(name, size, "Stand-in GPU"); });
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  return Call(QUERY(cuDeviceGetPCIBusId, kDriver),
              [&](Driver&) { return AnswerText(id, size, device == 0 ? "0000:00:00.0" : "0000:01:00.0"); });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice /*device*/) {
  return Call(QUERY(cuDeviceTotalMem_v2, kDriver), [&](Driver&) { return Answer(bytes, kDeviceBytes); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  return Call(QUERY(cuDeviceGetAttribute, kDriver), [&](Driver&) { return Answer(value, Attribute(attribute)); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Call(WITH_DRIVER(cuDevicePrimaryCtxRetain, context, device), [&](Driver& driver) {
    if (!driver.HasDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
    driver.devices.at(device).destroyed = false;
    return Answer(context, driver.Context(device));
  });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return Call(WITH_DRIVER(cuDevicePrimaryCtxReset_v2, device), [&](Driver& driver) {
    if (!driver.HasDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
    driver.DrainDevice(device);
    NotifyResource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, driver.Context(device), nullptr);
    driver.gpus.Reset(device);
    driver.streams.DestroyAllOf(device);
    driver.events.DestroyAllOf(device);
    std::erase_if(driver.allocations, [&](const auto& entry) {
      const auto& [address, allocation] = entry;
      if (allocation.device != device || allocation.kind == Allocation::kPooled) return false;
      if (allocation.kind == Allocation::kDevice) driver.Unmap(address, allocation);
      return true;
    });
    driver.devices.at(device).destroyed = true;
    driver.devices.at(device).modules.clear();
    driver.devices.at(device).peers.clear();
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return Call(QUERY(cuCtxSetCurrent, kDriver), [&](Driver&) { return Answer(&current, context); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return Reported(NAMED(cuCtxGetCurrent), nullptr, [&] { return Answer(context, current); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return Call(QUERY(cuCtxGetDevice, kDriver), [&](Driver& driver) {
    return current != nullptr ? Answer(device, driver.CurrentOrdinal()) : CUDA_ERROR_INVALID_CONTEXT;
  });
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned* version) {
  return Call(WITH_DRIVER(cuCtxGetApiVersion, context, version), [&](Driver& driver) {
    return driver.devices.at(driver.Ordinal(context)).destroyed ? CUDA_ERROR_INVALID_CONTEXT : Answer(version, 3020);
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return Call(QUERY(cuCtxPushCurrent_v2, kDriver),
              [&](Driver&) { return Answer(&pushed_over, std::exchange(current, context)); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return Call(QUERY(cuCtxPopCurrent_v2, kDriver),
              [&](Driver&) { return Answer(context, std::exchange(current, pushed_over)); });
}

CUresult cuCtxSynchronize() {
  return Call(QUERY(cuCtxSynchronize, kContext), [&](Driver& driver) {
    if (const CUresult refused = driver.ForbidCapture()) return refused;
    if (const CUresult fault = driver.DrainDevice()) return fault;
    driver.TrimPool(driver.CurrentOrdinal());
    return CUDA_SUCCESS;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return Call(QUERY(cuThreadExchangeStreamCaptureMode, kDriver),
              [&](Driver&) { return Answer(mode, std::exchange(capture_mode, *mode)); });
}

#if CUDA_VERSION >= 12090
CUresult cuLogsRegisterCallback(CUlogsCallback callback, void* /*user*/, CUlogsCallbackHandle* /*handle*/) {
  return Call(QUERY(cuLogsRegisterCallback, kDriver), [&](Driver&) {
    log_callback = reinterpret_cast<LogCallback>(callback);
    return CUDA_SUCCESS;
  });
}
#endif
}

}  // namespace standin
