// Lets a test program report a call that the stand-ins do not have. The shim sees what it would of the real one;
// nothing else happens.
#pragma once

#include "tests/standin/tools_hook.h"

namespace standin {

// `body` runs inside the call. It may fill in outputs, or make nested calls.
template <typename Parameters, typename Body = void (*)()>
[[gnu::noinline]] void Report(
    CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name, Parameters parameters, Body body = [] {}) {
  Reported({domain, id, name}, &parameters, [&] {
    body();
    return CUDA_SUCCESS;
  });
}

}  // namespace standin

// The name is followed by the parameters in braces, and perhaps by a body.
#define DRIVER_CALL(name, ...) \
  standin::Report(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name, name##_params __VA_ARGS__)
#define RUNTIME_CALL(name, ...) \
  standin::Report(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, #name, name##_params __VA_ARGS__)
