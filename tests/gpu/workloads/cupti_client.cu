// A profiler that finds CUPTI with dlopen: cupti_client FILE
//
// It prints how many callbacks and activity records it got. Where the file has them, it uses CUPTI 13.2's functions
// that take the subscriber's handle.
#include <cupti.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

__global__ void Empty() {}

void* cupti;
std::atomic<int> callbacks, records;

template <typename... Parameters>
CUptiResult Try(const char* name, Parameters... arguments) {
  return reinterpret_cast<CUptiResult (*)(Parameters...)>(dlsym(cupti, name))(arguments...);
}

template <typename... Parameters>
void Call(const char* name, Parameters... arguments) {
  if (const CUptiResult result = Try(name, arguments...)) {
    std::printf("%s failed with %d\n", name, result);
    std::exit(3);
  }
}

void Count(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) { ++callbacks; }

void GiveBuffer(uint8_t** buffer, size_t* size, size_t* limit) {
  *buffer = static_cast<uint8_t*>(std::malloc(*size = 1 << 20));
  *limit = 0;
}

void Read(uint8_t* buffer, size_t, size_t filled) {
  for (CUpti_Activity* record = nullptr; Try("cuptiActivityGetNextRecord", buffer, filled, &record) == CUPTI_SUCCESS;) {
    records += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  }
  std::free(buffer);
}

void ReadOld(CUcontext, uint32_t, uint8_t* buffer, size_t size, size_t filled) { Read(buffer, size, filled); }

void Work() {
  for (int i = 0; i < 10; ++i) Empty<<<1, 1>>>();
  if (cudaDeviceSynchronize() != cudaSuccess) std::exit(4);
}

int main(int, char** words) {
  Work();
  if ((cupti = dlopen(words[1], RTLD_LAZY)) == nullptr) return 2;
  for (int round = 0; round < 2; ++round) {
    CUpti_SubscriberHandle handle;
    Call("cuptiSubscribe", &handle, Count, nullptr);
    Call("cuptiEnableCallback", 1, handle, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    if (dlsym(cupti, "cuptiActivityEnable_v2") != nullptr) {
      Call("cuptiActivityRegisterCallbacks_v2", handle, GiveBuffer, Read);
      Call("cuptiActivityEnable_v2", handle, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, nullptr);
      uint32_t ids[8] = {}, size = sizeof ids / sizeof *ids, count = 0;
      Call("cuptiGetEnabledCallbacks", handle, CUPTI_CB_DOMAIN_DRIVER_API, +ids, &size, &count);
      std::printf("%u enabled\n", count);
    } else {
      Call("cuptiActivityRegisterCallbacks", GiveBuffer, ReadOld);
      Call("cuptiActivityEnable", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    }
    Work();
    Call("cuptiActivityFlushAll", 1);
    Call("cuptiUnsubscribe", handle);
    Call("cuptiFinalize");
    Work();
    std::printf("%d callbacks, %d records\n", callbacks.load(), records.load());
  }
}
