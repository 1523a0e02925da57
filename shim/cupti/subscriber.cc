#include "shim/cupti/subscriber.h"

#include <cupti_driver_cbid.h>

#include <string>

#include "shim/cupti/callbacks.h"
#include "shim/cupti/gpu_times.h"
#include "shim/cupti/library.h"
#include "shim/driver/assert_tap.h"
#include "shim/driver/driver.h"
#include "shim/protocol/host.h"
#include "shim/tracer/cuda_start.h"
#include "shim/tracer/cupti_status.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {

std::array<std::atomic<bool>, kApiSlots> recorded_by_callback;

namespace {

using wire::CuptiState;

constexpr std::array kResourceCallbacks = {CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                                           CUPTI_CBID_RESOURCE_MODULE_LOADED,
                                           CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING};

std::atomic<bool> tried = false;
std::atomic<bool> driver_seen = false;
const CuptiLibrary* cupti = nullptr;
CUpti_SubscriberHandle subscription = nullptr;

bool IsApiDomain(CUpti_CallbackDomain domain) {
  return domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API;
}

bool Needed(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (IsApiDomain(domain)) return id < kCallbackIds && recorded_by_callback[ApiSlot(domain, id)];
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return std::ranges::find(kResourceCallbacks, id) != kResourceCallbacks.end();
  return domain == CUPTI_CB_DOMAIN_STATE;
}

bool EnableCallbacks() {
  // Whole domains, so that functions newer than our headers are seen too.
  for (const CUpti_CallbackDomain domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    if (cupti->enable_domain(1, subscription, domain) != CUPTI_SUCCESS) return false;
  }
  for (uint32_t slot = 0; slot < 2 * kCallbackIds; ++slot) recorded_by_callback[slot] = true;
  cupti->enable_domain(1, subscription, CUPTI_CB_DOMAIN_STATE);
  for (const auto id : kResourceCallbacks) cupti->enable_callback(1, subscription, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (const Api& api : AllApis()) {
    const bool marker =
        api.slot == ApiSlot(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamWriteValue64_v2_ptsz);
    if (api.glue || marker || (api.getter && api.driver)) DropCallback(api);
    // A wrapper with a slot of its own is covered by whichever callback its function has.
    if (api.slot >= 2 * kCallbackIds) recorded_by_callback[api.slot] = true;
  }
  return true;
}

void Subscribe(CuptiState success) {
  const OwnCalls own;
  int driver_version = 0;
  LoadDriverFunctions();
  driver.version(&driver_version);
  const bool off = GetSettings().cupti == protocol::kCuptiOff;
  cupti = new CuptiLibrary(off ? CuptiLibrary() : LoadCupti(GetSettings().cupti, driver_version));
  if (cupti->subscribe == nullptr) {
    SetCuptiStatus(CuptiState::kMissing, GetSettings().cupti);
  } else if (const CUptiResult result = cupti->subscribe(&subscription, OnCallback, nullptr); result != CUPTI_SUCCESS) {
    SetCuptiStatus(result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ? CuptiState::kTaken : CuptiState::kMissing,
                   cupti->path + " refused the subscription with error " + std::to_string(result));
  } else if (!EnableCallbacks()) {
    SetCuptiStatus(CuptiState::kMissing, cupti->path + " refused to enable callbacks");
  } else {
    SetCuptiStatus(success, cupti->path);
  }
}

void WriteDeviceAssert(std::string_view text) {
  if (Tracer* tracer = RunningTracer()) {
    tracer->definitions.Write(wire::Record::kDeviceAssert, text.size(),
                              [&](Encoder& out) { out.Text(wire::DeviceAssert::kText, text); });
  }
}

void OnDriverStarted(CuptiState success) {
  if (driver_seen.exchange(true)) return;
  const KeepErrno keep_errno;
  void* const library = LoadDriverFunctions();
  if (!tried.exchange(true)) Subscribe(success);
  Tracer* tracer = StartTracer();
  if (tracer == nullptr) return;
  tracer->python_stacks.Discover();
  NoteCudaStart(*tracer, success != CuptiState::kLate);
  if (success == CuptiState::kLate) tracer->streams.CountCapture(1);  // one may have begun unseen
  const OwnCalls own;
  int version = 0;
  driver.version(&version);
  const std::string_view blocking = protocol::Variable("CUDA_LAUNCH_BLOCKING");
  tracer->definitions.Write(wire::Record::kSources, 0, [&](Encoder& out) {
    out.Number(wire::Sources::kDriverVersion, version);
    out.Number(wire::Sources::kLaunchBlocking, !blocking.empty() && blocking != "0");
  });
  if (CuptiIsLive()) TapDeviceAsserts(library, WriteDeviceAssert);
  if (CuptiIsLive() && tracer->settings.gpu_times) StartGpuTimes(*cupti, tracer->definitions);
}

}  // namespace

bool Attach() {
  if (OtherInjection().empty() && !tried.exchange(true)) Subscribe(CuptiState::kLive);
  return CuptiIsLive();
}

void AttachIfDriverStarted() {
  if (driver_seen || !OtherInjection().empty() || LoadDriverFunctions() == nullptr) return;
  int devices = 0;
  if (const OwnCalls own; driver.device_count(&devices) != CUDA_SUCCESS) return;
  OnDriverStarted(CuptiState::kLate);
}

void DropCallback(const Api& api) {
  if ((GetSettings().all_calls && !api.glue) || !recorded_by_callback[api.slot].exchange(false)) return;
  const CUpti_CallbackDomain domain = api.driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
  if (!ClientWants(domain, api.slot % kCallbackIds))
    cupti->enable_callback(0, subscription, domain, api.slot % kCallbackIds);
}

void EnableForClient(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool enable) {
  if (!Needed(domain, id)) cupti->enable_callback(enable ? 1 : 0, subscription, domain, id);
}

void EnableDomainForClient(CUpti_CallbackDomain domain, bool enable) {
  if (enable || domain == CUPTI_CB_DOMAIN_SYNCHRONIZE || domain == CUPTI_CB_DOMAIN_NVTX) {
    cupti->enable_domain(enable ? 1 : 0, subscription, domain);
    return;
  }
  const uint32_t ids = domain == CUPTI_CB_DOMAIN_RESOURCE ? uint32_t{CUPTI_CBID_RESOURCE_SIZE} : kCallbackIds;
  for (CUpti_CallbackId id = 1; id < ids; ++id) EnableForClient(domain, id, false);
}

void OnCuptiFatalError(const char* message) {
  for (std::atomic<bool>& recorded : recorded_by_callback) recorded = false;
  SetCuptiStatus(CuptiState::kDetached, message != nullptr ? message : "");
}

}  // namespace culprit::shim

// The driver calls this from cuInit, because CUDA_INJECTION64_PATH names this library.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  culprit::shim::OnDriverStarted(culprit::wire::CuptiState::kLive);
  return 1;
}
