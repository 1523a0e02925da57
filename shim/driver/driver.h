// The driver functions that the shim calls for itself. They are looked up once the program has started the driver.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>

namespace culprit::shim {

// Stands in for what an older driver lacks, so that callers need no null checks.
template <typename... Parameters>
struct DriverFunction {
  CUresult (*address)(Parameters...) = nullptr;
  CUresult operator()(Parameters... arguments) const {
    return address != nullptr ? address(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
  }
};

using DriverLogCallback = void (*)(void* user, int level, char* message, size_t length);

struct Driver {
  DriverFunction<int*> version;
  DriverFunction<int*> device_count;
  DriverFunction<char*, int, CUdevice> device_name;
  DriverFunction<char*, int, CUdevice> device_bus_id;
  DriverFunction<size_t*, CUdevice> device_memory;
  DriverFunction<int*, CUdevice_attribute, CUdevice> device_attribute;
  DriverFunction<CUdevice*> context_device;
  DriverFunction<CUcontext*> current_context;
  DriverFunction<CUcontext, unsigned*> context_version;
  DriverFunction<CUcontext> push_context;
  DriverFunction<CUcontext*> pop_context;
  DriverFunction<size_t*, size_t*> memory_info;
  DriverFunction<void*, size_t, unsigned> register_memory;
  DriverFunction<CUdeviceptr*, void*, unsigned> device_pointer;
  DriverFunction<CUstream, CUdeviceptr, uint64_t, unsigned> write_value;
  DriverFunction<CUdeviceptr, unsigned, size_t, CUstream> set_words;
  DriverFunction<CUdeviceptr*, size_t*, CUdeviceptr> address_range;
  DriverFunction<unsigned, CUpointer_attribute*, void**, CUdeviceptr> pointer_attributes;
  DriverFunction<CUstream, CUcontext*, void**> stream_contexts;  // the ordinary one, and the green one
  DriverFunction<CUstream, unsigned*> stream_flags;
  DriverFunction<CUstream> stream_query;
  DriverFunction<CUstream, CUcontext*> stream_context;
  DriverFunction<CUstream, CUstreamCaptureStatus*, uint64_t*, CUgraph*, const CUgraphNode**, size_t*> capture_info;
  DriverFunction<CUstreamCaptureMode*> exchange_capture_mode;
  DriverFunction<CUgraph, CUgraphNode*, size_t*> graph_nodes;
  DriverFunction<CUgraphNode, CUgraphNodeType*> node_type;
  DriverFunction<CUgraphNode, CUgraph*> child_graph;
  DriverFunction<const char**, uint64_t> function_name;
  DriverFunction<const char**, uint64_t> kernel_name;
  DriverFunction<uint64_t, size_t, size_t*, size_t*> function_parameter;
  DriverFunction<uint64_t, size_t, size_t*, size_t*> kernel_parameter;
  DriverFunction<int*, CUfunction_attribute, uint64_t> function_attribute;
  DriverFunction<uint64_t*, uint64_t> kernel_function;
  DriverFunction<uint64_t*, uint64_t> function_module;
  DriverFunction<CUdeviceptr*, size_t*, uint64_t, const char*> module_variable;
  DriverFunction<DriverLogCallback, void*, void**> register_log;
};

extern Driver driver;

// Returns the loader's handle of the driver, or null if the program has not loaded it.
void* LoadDriverFunctions();

bool IsPinned(uint64_t address);

// While one of these lives, the thread's callbacks come from the shim's own calls and are not the program's.
class OwnCalls {
 public:
  OwnCalls() { ++depth_; }
  ~OwnCalls() { --depth_; }
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;

  static bool Active() { return depth_ != 0; }

 private:
  static inline thread_local int depth_ = 0;
};

// Makes a context current for own calls.
class PushedContext {
 public:
  explicit PushedContext(CUcontext context) : pushed_(driver.push_context(context) == CUDA_SUCCESS) {}
  ~PushedContext() {
    CUcontext popped = nullptr;
    if (pushed_) driver.pop_context(&popped);
  }
  PushedContext(const PushedContext&) = delete;
  PushedContext& operator=(const PushedContext&) = delete;

 private:
  OwnCalls own_;
  bool pushed_;
};

// For own calls that would otherwise be refused, and break the capture, while any thread is capturing a graph.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver.exchange_capture_mode(&mode_); }
  ~RelaxedCapture() { driver.exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  OwnCalls own_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace culprit::shim
