// The stand-in CUPTI: one subscriber, which gets the callbacks that it has enabled and no others.
#include <array>
#include <atomic>
#include <cstdlib>

#include "tests/standin/tools_hook.h"

namespace standin {
namespace {

constexpr uint32_t kDomains = CUPTI_CB_DOMAIN_STATE + 1;

std::atomic<CUpti_CallbackFunc> subscriber = nullptr;
std::atomic<void*> subscriber_data = nullptr;
std::array<std::array<std::atomic<bool>, 1024>, kDomains> enabled;

CUpti_SubscriberHandle Handle() { return reinterpret_cast<CUpti_SubscriberHandle>(&subscriber); }

uint32_t Size(CUpti_CallbackDomain domain) {
  static const bool newer = std::getenv("STANDIN_NEWER_CUPTI") != nullptr;
  if (newer && domain == CUPTI_CB_DOMAIN_RUNTIME_API) return enabled[domain].size();
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) return CUPTI_DRIVER_TRACE_CBID_SIZE;
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) return CUPTI_RUNTIME_TRACE_CBID_SIZE;
  return domain > CUPTI_CB_DOMAIN_INVALID && domain < kDomains ? uint32_t{CUPTI_CBID_RESOURCE_SIZE} : 0;
}

void Dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const CUpti_CallbackFunc callback = subscriber;
  if (callback != nullptr && enabled[domain][id]) callback(subscriber_data, domain, id, data);
}

void Detach() {
  subscriber = nullptr;
  for (auto& domain : enabled) {
    for (std::atomic<bool>& callback : domain) callback = false;
  }
}

}  // namespace

bool StartCupti() { return SetHook(Dispatch); }

bool IsSubscriber(CUpti_SubscriberHandle handle) { return handle == Handle() && subscriber != nullptr; }

extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  if (CUpti_CallbackFunc none = nullptr; !StartCupti() || !subscriber.compare_exchange_strong(none, callback)) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  subscriber_data = data;
  *handle = Handle();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (handle != Handle() || subscriber == nullptr || id >= Size(domain)) return CUPTI_ERROR_INVALID_PARAMETER;
  enabled[domain][id] = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  if (handle != Handle() || subscriber == nullptr || Size(domain) == 0) return CUPTI_ERROR_INVALID_PARAMETER;
  // Beyond the headers' last id too, where a newer CUPTI has more.
  for (uint32_t id = 1; id < enabled[domain].size(); ++id) enabled[domain][id] = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackState(uint32_t* enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                  CUpti_CallbackId id) {
  if (!IsSubscriber(handle) || id >= Size(domain)) return CUPTI_ERROR_INVALID_PARAMETER;
  *enable = enabled[domain][id] ? 1 : 0;
  return CUPTI_SUCCESS;
}

// From CUPTI 13.2, whose size counts bytes.
// NOLINTNEXTLINE(readability-identifier-naming, readability-non-const-parameter): CUPTI's own name and parameters
CUptiResult cuptiGetEnabledCallbacks(CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, uint32_t* buffer,
                                     uint32_t* size, uint32_t* count) {
  if (!IsSubscriber(handle) || Size(domain) == 0) return CUPTI_ERROR_INVALID_PARAMETER;
  *count = 0;
  for (uint32_t id = 1; id < Size(domain); ++id) {
    if (enabled[domain][id] && buffer != nullptr && *count < *size / sizeof id) buffer[*count] = id;
    *count += enabled[domain][id] ? 1 : 0;
  }
  return CUPTI_SUCCESS;
}

// NOLINTNEXTLINE(readability-identifier-naming): only cupti* is exported
bool cuptiStandinIsEnabled(CUpti_CallbackDomain domain, CUpti_CallbackId id) { return enabled[domain][id]; }

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  if (handle != Handle() || subscriber == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  Detach();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  DisableActivities();
  Detach();
  return CUPTI_SUCCESS;
}

// For tests: CUPTI meets an error that it cannot survive, says so, and detaches.
void cuptiStandinGiveUp() {  // NOLINT(readability-identifier-naming): only cupti* is exported
  CUpti_StateData data{};
  data.notification = {CUPTI_ERROR_UNKNOWN, "the stand-in gave up"};
  Dispatch(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
  Detach();
}
}

}  // namespace standin
