#include "viewer/doctor/workload.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace culprit::doctor {
namespace {

// As PTX, which the driver compiles for whatever GPU there is.
std::string Spinner(const char* name, int milliseconds) {
  return std::string(".visible .entry ") + name + R"(() {
  .reg .u64 now, end;
  .reg .pred early;
  mov.u64 end, %globaltimer;
  add.u64 end, end, )" +
         std::to_string(milliseconds) + R"(000000;
again:
  mov.u64 now, %globaltimer;
  setp.lt.u64 early, now, end;
  @early bra again;
  ret;
}
)";
}

constexpr int kNotFound = 500;

// Calls the driver until something fails. The arguments' types are those of its interface, with handles as void*.
class Driver {
 public:
  Driver(void* library, WorkloadResult& result) : library_(library), result_(result) {}

  template <typename... Arguments>
  void operator()(const std::string& name, Arguments... arguments) {
    if (result_.error != 0) return;
    result_.error = Call(name, arguments...);
    if (result_.error == 0) return;
    result_.failed_call = name.substr(0, name.find("_v"));
    const char* error_name = nullptr;
    Call("cuGetErrorName", result_.error, &error_name);
    result_.error_name = error_name != nullptr ? error_name : "error " + std::to_string(result_.error);
  }

 private:
  template <typename... Arguments>
  int Call(const std::string& name, Arguments... arguments) {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name.c_str()));
    return function != nullptr ? function(arguments...) : kNotFound;
  }

  void* library_;
  WorkloadResult& result_;
};

}  // namespace

WorkloadResult RunWorkload() {
  WorkloadResult result;
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    result.load_error = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread
    return result;
  }
  Driver call(library, result);
  int device = 0;
  std::array<char, 256> name{};
  call("cuDriverGetVersion", &result.driver_version);
  call("cuInit", 0U);
  call("cuDeviceGetCount", &result.gpus);
  call("cuDeviceGet", &device, 0);
  call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  result.gpu = name.data();

  void* context = nullptr;
  void* module = nullptr;
  void* kernel = nullptr;
  void* stream = nullptr;
  uint64_t memory = 0;
  call("cuDevicePrimaryCtxRetain", &context, device);
  call("cuCtxSetCurrent", context);
  const std::string code =
      ".version 6.0\n.target sm_50\n.address_size 64\n" + Spinner("spin", 200) + Spinner("brief", 1);
  call("cuModuleLoadData", &module, code.c_str());
  call("cuModuleGetFunction", &kernel, module, "spin");
  call("cuStreamCreate", &stream, 0U);
  call("cuMemAlloc_v2", &memory, size_t{1} << 20);
  call("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, stream, nullptr, nullptr);
  call("cuMemFree_v2", memory);
  call("cuStreamSynchronize", stream);
  constexpr int kLaunchesToFindWords = 100;
  call("cuModuleGetFunction", &kernel, module, "brief");
  for (int i = 0; i < kLaunchesToFindWords; ++i) {
    call("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, stream, nullptr, nullptr);
    usleep(900);  // so that the next launch finds this one running
  }
  call("cuStreamSynchronize", stream);
  call("cuModuleUnload", module);
  return result;
}

int WorkloadMain() {
  const bool traced = dlsym(RTLD_DEFAULT, "InitializeInjection") != nullptr;
  if (!traced) return kWorkloadNotTraced;
  return RunWorkload().Succeeded() ? 0 : kWorkloadFailed;
}

}  // namespace culprit::doctor
