// How the stand-in driver and runtime report their calls to the stand-in CUPTI.
#pragma once

#include <cupti.h>

#include <string_view>

namespace standin {

using Hook = void (*)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

// Between the stand-in CUPTI's files.
bool StartCupti();
bool IsSubscriber(CUpti_SubscriberHandle handle);
void DisableActivities();

// Defined in the driver. The first CUPTI to set its hook shuts out all others for good.
bool SetHook(Hook hook);
void Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
CUcontext CurrentContext();
bool HasLiveContext();

struct Function {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;
  const char* name;
  const char* kernel = nullptr;
  bool has_result = true;
};

// Inlined, because the real functions keep the result and the parameters in their own frame.
template <typename Body>
[[gnu::always_inline]] inline auto Reported(const Function& function, const void* parameters, Body body) {
  decltype(body()) result{};
  uint64_t correlation = 0;
  CUpti_CallbackData data{};
  data.functionName = function.name;
  data.functionParams = parameters;
  data.functionReturnValue = function.has_result ? &result : nullptr;
  // Outside launches the real one is not to be read.
  const bool launch = std::string_view(function.name).find("LaunchKernel") != std::string_view::npos;
  data.symbolName = launch ? function.kernel : reinterpret_cast<const char*>(8);
  data.correlationData = &correlation;
  data.callbackSite = CUPTI_API_ENTER;
  data.context = CurrentContext();
  Notify(function.domain, function.id, &data);
  result = body();
  data.callbackSite = CUPTI_API_EXIT;
  data.context = CurrentContext();
  Notify(function.domain, function.id, &data);
  return result;
}

}  // namespace standin
