#include "shim/driver/driver.h"

#include <dlfcn.h>

namespace culprit::shim {

Driver driver;

void* LoadDriverFunctions() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto load = [&](auto& function, const char* name) {
    function.address = reinterpret_cast<decltype(function.address)>(dlsym(library, name));
  };
  if (library != nullptr && driver.version.address == nullptr) {
    load(driver.device_count, "cuDeviceGetCount");
    load(driver.device_name, "cuDeviceGetName");
    load(driver.device_bus_id, "cuDeviceGetPCIBusId");
    load(driver.device_memory, "cuDeviceTotalMem_v2");
    load(driver.device_attribute, "cuDeviceGetAttribute");
    load(driver.context_device, "cuCtxGetDevice");
    load(driver.push_context, "cuCtxPushCurrent_v2");
    load(driver.pop_context, "cuCtxPopCurrent_v2");
    load(driver.memory_info, "cuMemGetInfo_v2");
    load(driver.register_memory, "cuMemHostRegister_v2");
    load(driver.device_pointer, "cuMemHostGetDevicePointer_v2");
    // The variant that programs use least, so that its callback can be left off. Markers always name their stream.
    load(driver.write_value, "cuStreamWriteValue64_v2_ptsz");
    if (driver.write_value.address == nullptr) load(driver.write_value, "cuStreamWriteValue64_v2");
    load(driver.set_words, "cuMemsetD32Async");
    load(driver.address_range, "cuMemGetAddressRange_v2");
    load(driver.pointer_attributes, "cuPointerGetAttributes");
    load(driver.current_context, "cuCtxGetCurrent");
    load(driver.context_version, "cuCtxGetApiVersion");
    load(driver.stream_contexts, "cuStreamGetCtx_v2");
    load(driver.stream_flags, "cuStreamGetFlags");
    load(driver.stream_query, "cuStreamQuery");
    load(driver.stream_context, "cuStreamGetCtx");
    load(driver.capture_info, "cuStreamGetCaptureInfo_v2");
    load(driver.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
    load(driver.graph_nodes, "cuGraphGetNodes");
    load(driver.node_type, "cuGraphNodeGetType");
    load(driver.child_graph, "cuGraphChildGraphNodeGetGraph");
    load(driver.function_name, "cuFuncGetName");
    load(driver.kernel_name, "cuKernelGetName");
    load(driver.function_parameter, "cuFuncGetParamInfo");
    load(driver.kernel_parameter, "cuKernelGetParamInfo");
    load(driver.function_attribute, "cuFuncGetAttribute");
    load(driver.kernel_function, "cuKernelGetFunction");
    load(driver.function_module, "cuFuncGetModule");
    load(driver.module_variable, "cuModuleGetGlobal_v2");
    load(driver.register_log, "cuLogsRegisterCallback");
    load(driver.version, "cuDriverGetVersion");
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return library;
}

// This call, unlike its singular, does not fail for an address that the driver does not know.
bool IsPinned(uint64_t address) {
  const OwnCalls own;
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  return driver.pointer_attributes(1, &attribute, &answer, address) == CUDA_SUCCESS && type == CU_MEMORYTYPE_HOST;
}

}  // namespace culprit::shim
