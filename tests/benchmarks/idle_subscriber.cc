// What CUPTI itself costs a tool that sees every launch: it asks for their callbacks, and does nothing in them.
#include <cupti.h>

#include <cstdlib>
#include <initializer_list>

namespace {

void Require(CUptiResult result) {
  if (result != CUPTI_SUCCESS) std::abort();
}

void Ignore(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/, const void* /*data*/) {}

}  // namespace

extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle handle = nullptr;
  Require(cuptiSubscribe(&handle, Ignore, nullptr));
  for (const auto id :
       {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_v11060}) {
    Require(cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_RUNTIME_API, id));
  }
  for (const auto id : {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx}) {
    Require(cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API, id));
  }
  return 1;
}
