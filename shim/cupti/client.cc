// CUPTI takes one subscriber. A program's own client, such as torch.profiler, would be refused beside the shim, so the
// shim answers for CUPTI and passes on the callbacks that the client asks for.
#include <array>
#include <atomic>

#include "shim/cupti/callbacks.h"
#include "shim/cupti/subscriber.h"
#include "shim/loader/resolve.h"

namespace culprit::shim {
namespace {

constexpr uint32_t kDomains = CUPTI_CB_DOMAIN_STATE + 1;

std::atomic<bool> subscribed = false;
std::atomic<CUpti_CallbackFunc> client_callback = nullptr;
std::atomic<void*> client_data = nullptr;
std::array<std::array<std::atomic<bool>, kCallbackIds>, kDomains> wanted;

CUpti_SubscriberHandle OurHandle() { return reinterpret_cast<CUpti_SubscriberHandle>(&subscribed); }

bool IsValid(CUpti_CallbackDomain domain, CUpti_CallbackId id = 0) {
  return domain > CUPTI_CB_DOMAIN_INVALID && domain < kDomains && id < kCallbackIds;
}

// Where the shim holds no subscription, the client talks to CUPTI itself.
struct Caller {
  const char* version;
  const void* address;

  template <typename... Parameters>
  CUptiResult PassOn(const char* name, Parameters... arguments) const {
    auto* real = reinterpret_cast<CUptiResult (*)(Parameters...)>(ResolveFor(address, name, version));
    return real != nullptr ? real(arguments...) : CUPTI_ERROR_NOT_INITIALIZED;
  }
};

CUptiResult Accept(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  if (handle == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (subscribed.exchange(true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  client_data = data;
  client_callback = callback;
  *handle = OurHandle();
  return CUPTI_SUCCESS;
}

CUptiResult Subscribe(Caller caller, CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  return Attach() ? Accept(handle, callback, data) : caller.PassOn("cuptiSubscribe", handle, callback, data);
}

CUptiResult SubscribeWith(Caller caller, CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data,
                          void* options) {
  return Attach() ? Accept(handle, callback, data)
                  : caller.PassOn("cuptiSubscribe_v2", handle, callback, data, options);
}

CUptiResult EnableCallback(Caller caller, uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                           CUpti_CallbackId id) {
  if (handle != OurHandle()) return caller.PassOn("cuptiEnableCallback", enable, handle, domain, id);
  if (!IsValid(domain, id)) return CUPTI_ERROR_INVALID_PARAMETER;
  wanted[domain][id] = enable != 0;
  EnableForClient(domain, id, enable != 0);
  return CUPTI_SUCCESS;
}

CUptiResult EnableDomain(Caller caller, uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  if (handle != OurHandle()) return caller.PassOn("cuptiEnableDomain", enable, handle, domain);
  if (!IsValid(domain)) return CUPTI_ERROR_INVALID_PARAMETER;
  for (std::atomic<bool>& callback : wanted[domain]) callback = enable != 0;
  EnableDomainForClient(domain, enable != 0);
  return CUPTI_SUCCESS;
}

CUptiResult EnableAllDomains(Caller caller, uint32_t enable, CUpti_SubscriberHandle handle) {
  if (handle != OurHandle()) return caller.PassOn("cuptiEnableAllDomains", enable, handle);
  for (uint32_t domain = 1; domain < kDomains; ++domain) {
    EnableDomain(caller, enable, handle, static_cast<CUpti_CallbackDomain>(domain));
  }
  return CUPTI_SUCCESS;
}

CUptiResult GetCallbackState(Caller caller, uint32_t* enabled, CUpti_SubscriberHandle handle,
                             CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (handle != OurHandle()) return caller.PassOn("cuptiGetCallbackState", enabled, handle, domain, id);
  if (enabled == nullptr || !IsValid(domain, id)) return CUPTI_ERROR_INVALID_PARAMETER;
  *enabled = wanted[domain][id] ? 1 : 0;
  return CUPTI_SUCCESS;
}

CUptiResult Unsubscribe(Caller caller, CUpti_SubscriberHandle handle) {
  if (handle != OurHandle()) return caller.PassOn("cuptiUnsubscribe", handle);
  EnableAllDomains(caller, 0, handle);
  client_callback = nullptr;
  subscribed = false;
  return CUPTI_SUCCESS;
}

// Finalizing for real would end the shim's subscription too.
CUptiResult Finalize(Caller caller) {
  return Attach() ? Unsubscribe(caller, OurHandle()) : caller.PassOn("cuptiFinalize");
}

}  // namespace

bool ClientWants(CUpti_CallbackDomain domain, CUpti_CallbackId id) { return IsValid(domain, id) && wanted[domain][id]; }

void CallClient(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const CUpti_CallbackFunc callback = client_callback.load(std::memory_order_acquire);
  if (callback != nullptr && ClientWants(domain, id)) callback(client_data, domain, id, data);
}

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define CULPRIT_ANSWER_AS(major, name, function, parameters, ...)                                     \
  extern "C" [[gnu::visibility("default")]] CUptiResult culprit_##name##_##major parameters {         \
    return function({"libcupti.so." #major, __builtin_return_address(0)} __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                                                   \
  asm(".symver culprit_" #name "_" #major "," #name "@libcupti.so." #major);
#define CULPRIT_ANSWER(...) CULPRIT_ANSWER_AS(12, __VA_ARGS__) CULPRIT_ANSWER_AS(13, __VA_ARGS__)

using Handle = CUpti_SubscriberHandle;
using Domain = CUpti_CallbackDomain;
CULPRIT_ANSWER(cuptiSubscribe, Subscribe, (Handle * h, CUpti_CallbackFunc f, void* data), h, f, data)
CULPRIT_ANSWER(cuptiSubscribe_v2, SubscribeWith, (Handle * h, CUpti_CallbackFunc f, void* data, void* o), h, f, data, o)
CULPRIT_ANSWER(cuptiUnsubscribe, Unsubscribe, (Handle h), h)
CULPRIT_ANSWER(cuptiEnableCallback, EnableCallback, (uint32_t on, Handle h, Domain d, uint32_t id), on, h, d, id)
CULPRIT_ANSWER(cuptiEnableDomain, EnableDomain, (uint32_t on, Handle h, Domain d), on, h, d)
CULPRIT_ANSWER(cuptiEnableAllDomains, EnableAllDomains, (uint32_t on, Handle h), on, h)
CULPRIT_ANSWER(cuptiGetCallbackState, GetCallbackState, (uint32_t * on, Handle h, Domain d, uint32_t id), on, h, d, id)
CULPRIT_ANSWER(cuptiFinalize, Finalize, ())
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace culprit::shim
