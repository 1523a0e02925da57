// Modules loaded from PTX text, which is not compiled: every function in one spins for a while.
#include <cstring>

#include "tests/standin/driver.h"

namespace standin {

extern "C" {

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Call(QUERY(cuDeviceGet, kDriver),
              [&](Driver&) { return ordinal == 0 ? Answer(device, 0) : CUDA_ERROR_INVALID_DEVICE; });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return Call(WITH(cuModuleLoadData, module, image), [&](Driver&) { return Answer(module, const_cast<void*>(image)); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return Call(WITH(cuModuleGetFunction, function, module, name), [&](Driver&) {
    static Kernel spin{"spin", 200'000};
    if (std::strstr(reinterpret_cast<const char*>(module), name) == nullptr) return CUDA_ERROR_NOT_FOUND;
    return Answer(function, reinterpret_cast<CUfunction>(&spin));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return Call(WITH(cuModuleUnload, module), [](Driver& driver) { return driver.DrainDevice(); });
}
}

}  // namespace standin
