// A profiler that switches the driver's callbacks on and off while four threads are inside the driver. Each of them
// then makes ten launches.
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "../programs/require.h"

#define CUPTI(name) reinterpret_cast<decltype(&name)>(dlsym(cupti, #name))

__global__ void Empty() {}

void Ignore(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}

int main() {
  OK(cudaFree(nullptr));
  void* const cupti = dlopen("libcupti.so", RTLD_LAZY);
  if (cupti == nullptr) return 2;
  std::atomic<bool> switching = true;
  std::thread threads[4];
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      OK(cudaSetDevice(0));
      for (CUdevice device = 0; switching;) OK(cuCtxGetDevice(&device));
      for (int i = 0; i < 10; ++i) Empty<<<1, 1>>>();
    });
  }
  CUpti_SubscriberHandle handle = nullptr;
  OK(CUPTI(cuptiSubscribe)(&handle, Ignore, nullptr));
  for (int i = 1; i <= 400; ++i) {
    OK(CUPTI(cuptiEnableCallback)(i % 2, handle, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxGetDevice));
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  switching = false;
  for (std::thread& thread : threads) thread.join();
  OK(cudaDeviceSynchronize());
}
