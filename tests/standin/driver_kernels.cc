// Launches. A Kernel's address serves as its CUfunction, and that address plus one as its CUkernel.
#include <array>

#include "tests/standin/driver.h"

namespace standin {
namespace {

bool IsKernelHandle(const void* handle) { return reinterpret_cast<uintptr_t>(handle) % 2 != 0; }

const Kernel& KernelOf(const void* handle) {
  return *reinterpret_cast<const Kernel*>(reinterpret_cast<uintptr_t>(handle) & ~uintptr_t{1});
}

CUresult Name(const void* handle, bool wants_kernel, const char** name) {
  return IsKernelHandle(handle) == wants_kernel ? Answer(name, KernelOf(handle).name) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult Parameter(const void* handle, bool wants_kernel, size_t index, size_t* offset, size_t* size) {
  if (IsKernelHandle(handle) != wants_kernel) return CUDA_ERROR_INVALID_HANDLE;
  if (index >= static_cast<size_t>(KernelOf(handle).pointers)) {
    Log("The parameter index is out of range");
    return CUDA_ERROR_INVALID_VALUE;
  }
  *offset = index * sizeof(void*);
  return Answer(size, sizeof(void*));
}

CUresult LoadModule(Driver& driver, int module) {
  if (!driver.Current().modules.insert(module).second) return CUDA_SUCCESS;
  static constexpr std::array<char, 4> kCutCubin = {0x7f, 'E', 'L', 'F'};
  CUpti_ModuleResourceData loaded{static_cast<uint32_t>(module), kCutCubin.size(), kCutCubin.data()};
  NotifyResource(CUPTI_CBID_RESOURCE_MODULE_LOADED, CurrentContext(), &loaded);
  return driver.DrainDevice();
}

int Attribute(const Kernel& kernel, CUfunction_attribute attribute) {
  if (attribute == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) return kernel.cluster_width;
  if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS) return 16;
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) return 1024;
  return attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? 48 << 10 : 0;
}

CUresult Launch(Driver& driver, const Kernel& kernel, const CUlaunchConfig& launch) {
  const Stream* stream = driver.FindStream(launch.hStream);
  if (stream == nullptr || stream->Device() != driver.CurrentOrdinal()) return CUDA_ERROR_INVALID_HANDLE;
  if (const CUresult fault = LoadModule(driver, kernel.module)) return fault;
  const uint64_t threads = uint64_t{launch.blockDimX} * launch.blockDimY * launch.blockDimZ;
  if (threads == 0 || threads > 1024 || launch.gridDimX == 0 || launch.gridDimY == 0 || launch.gridDimZ == 0 ||
      launch.sharedMemBytes > 48 << 10) {
    Log("The launch configuration is out of range");
    Log("Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel");
    return CUDA_ERROR_INVALID_VALUE;
  }
  Work work{std::chrono::microseconds(kernel.microseconds), static_cast<CUresult>(kernel.fault)};
  work.kernel = &kernel;
  if (!stream->Capturing()) work.semaphore = stream->descriptor->Describe();
  return driver.Submit(launch.hStream, std::move(work));
}

}  // namespace

extern "C" {

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option* /*options*/, void** /*values*/,
                           unsigned /*count*/, CUlibraryOption* /*library_options*/, void** /*library_values*/,
                           unsigned /*library_count*/) {
  const cuLibraryLoadData_params parameters{library, code};
  return Call(NAMED(cuLibraryLoadData), Needs::kDriver, &parameters,
              [&](Driver&) { return Answer(library, const_cast<void*>(code)); });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  const cuLibraryGetKernel_params parameters{kernel, library, name};
  return Call(NAMED(cuLibraryGetKernel), Needs::kDriver, &parameters, [&](Driver&) {
    return reinterpret_cast<const uint32_t*>(library)[2] == 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
  });
}

CUresult cuKernelGetName(const char** name, CUkernel handle) {
  return Call(QUERY(cuKernelGetName, kDriver), [&](Driver&) { return Name(handle, true, name); });
}

CUresult cuFuncGetName(const char** name, CUfunction handle) {
  return Call(QUERY(cuFuncGetName, kDriver), [&](Driver&) { return Name(handle, false, name); });
}

CUresult cuKernelGetParamInfo(CUkernel handle, size_t index, size_t* offset, size_t* size) {
  return Call(QUERY(cuKernelGetParamInfo, kDriver),
              [&](Driver&) { return Parameter(handle, true, index, offset, size); });
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t* offset, size_t* size) {
  return Call(QUERY(cuFuncGetParamInfo, kDriver),
              [&](Driver&) { return Parameter(handle, false, index, offset, size); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel handle) {
  return Call(WITH(cuKernelGetFunction, function, handle), [&](Driver&) {
    if (!IsKernelHandle(handle)) return CUDA_ERROR_INVALID_HANDLE;
    return Answer(function, reinterpret_cast<CUfunction>(const_cast<Kernel*>(&KernelOf(handle))));
  });
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction handle) {
  return Call(WITH(cuFuncGetModule, module, handle), [&](Driver&) {
    return IsKernelHandle(handle) ? CUDA_ERROR_INVALID_HANDLE
                                  : Answer(module, const_cast<void*>(KernelOf(handle).image));
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return Call(WITH(cuFuncGetAttribute, value, attribute, handle), [&](Driver&) {
    return IsKernelHandle(handle) ? CUDA_ERROR_INVALID_HANDLE : Answer(value, Attribute(KernelOf(handle), attribute));
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
                        void** extra) {
  const Kernel& kernel = KernelOf(handle);
  const cuLaunchKernel_params parameters{handle,  grid_x,       grid_y, grid_z,    block_x, block_y,
                                         block_z, shared_bytes, stream, arguments, extra};
  return Call(NAMED(cuLaunchKernel, kernel.name), parameters, [&](Driver& driver) {
    return Launch(driver, kernel, {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream});
  });
}

// A programmatic dependent launch never starts early here, which CUDA allows.
CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction handle, void** arguments, void** extra) {
  const Kernel& kernel = KernelOf(handle);
  return Call(NAMED(cuLaunchKernelEx, kernel.name), cuLaunchKernelEx_params{launch, handle, arguments, extra},
              [&](Driver& driver) { return Launch(driver, kernel, *launch); });
}
}

}  // namespace standin
