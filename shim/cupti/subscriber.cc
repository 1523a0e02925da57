#include "shim/cupti/subscriber.h"

#include <cupti_driver_cbid.h>

#include <string>

#include "shim/cupti/callbacks.h"
#include "shim/cupti/driver_launches.h"
#include "shim/cupti/gpu_times.h"
#include "shim/cupti/search.h"
#include "shim/driver/assert_tap.h"
#include "shim/driver/driver.h"
#include "shim/guards/spare_stack.h"
#include "shim/protocol/host.h"
#include "shim/record/fault_record.h"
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
std::atomic<const CuptiLibrary*> settled = nullptr;
std::atomic<const Subscription*> subscription = nullptr;  // the latest, even if it has ended

bool IsApiDomain(CUpti_CallbackDomain domain) {
  return domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API;
}

bool Needed(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (IsApiDomain(domain)) return id < kCallbackIds && recorded_by_callback[ApiSlot(domain, id)];
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return std::ranges::find(kResourceCallbacks, id) != kResourceCallbacks.end();
  return domain == CUPTI_CB_DOMAIN_STATE;
}

CUptiResult Enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool enable) {
  const Subscription& own = *subscription;
  return own.cupti->enable_callback(enable ? 1 : 0, own.handle, domain, id);
}

CUptiResult EnableDomain(CUpti_CallbackDomain domain, bool enable) {
  const Subscription& own = *subscription;
  return own.cupti->enable_domain(enable ? 1 : 0, own.handle, domain);
}

CUpti_CallbackDomain DomainOf(const Api& api) {
  return api.driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
}

bool EnableCallbacks() {
  // Whole domains, so that functions newer than our headers are seen too.
  for (const CUpti_CallbackDomain domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    if (EnableDomain(domain, true) != CUPTI_SUCCESS) return false;
  }
  for (uint32_t slot = 0; slot < 2 * kCallbackIds; ++slot) recorded_by_callback[slot] = true;
  EnableDomain(CUPTI_CB_DOMAIN_STATE, true);
  for (const auto id : kResourceCallbacks) Enable(CUPTI_CB_DOMAIN_RESOURCE, id, true);
  for (const Api& api : AllApis()) {
    // A function that this CUPTI is too old to know is left to its wrapper.
    if (api.slot < kCallbackIds && Enable(DomainOf(api), api.slot, true) != CUPTI_SUCCESS) {
      recorded_by_callback[api.slot] = false;
    }
    const bool marker =
        api.slot == ApiSlot(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamWriteValue64_v2_ptsz);
    if (api.glue || marker || (api.getter && api.driver)) DropCallback(api);
    // A wrapper with a slot of its own is covered by whichever callback its function has.
    if (api.slot >= 2 * kCallbackIds) recorded_by_callback[api.slot] = true;
  }
  subscription.load()->cupti->Call("cuptiGetLastError");  // the program's client must not find our refusals
  return true;
}

CUptiResult SubscribeTo(const CuptiLibrary& cupti) {
  CUpti_SubscriberHandle handle = nullptr;
  const CUptiResult result = cupti.Call("cuptiSubscribe", &handle, &OnCallback, static_cast<void*>(nullptr));
  if (result != CUPTI_SUCCESS) return result;
  subscription = new Subscription{&cupti, handle};
  if (EnableCallbacks()) return CUPTI_SUCCESS;
  cupti.Call("cuptiUnsubscribe", handle);
  return CUPTI_ERROR_NOT_SUPPORTED;
}

CuptiSearch StartSearch() {
  const OwnCalls own;
  int driver_version = 0;
  LoadDriverFunctions();
  driver.version(&driver_version);
  return {GetSettings().cupti, driver_version};
}

// Takes the first file that accepts, beginning with the one that a client has been given, if any.
void Subscribe(CuptiState success) {
  const OwnCalls own;
  if (GetSettings().cupti == protocol::kCuptiOff) return SetCuptiStatus(CuptiState::kMissing, protocol::kCuptiOff);
  CuptiSearch search = StartSearch();
  std::string refusal;
  for (const CuptiLibrary* cupti = settled != nullptr ? settled.load() : search.Next(); cupti != nullptr;
       cupti = search.Next()) {
    const CUptiResult result = SubscribeTo(*cupti);
    if (result == CUPTI_SUCCESS)
      return SetCuptiStatus(search.Predates(*cupti) ? CuptiState::kOld : success, cupti->path);
    const std::string reason = cupti->path + " refused the subscription with error " + std::to_string(result);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return SetCuptiStatus(CuptiState::kTaken, reason);
    if (refusal.empty()) refusal = reason;
  }
  if (refusal.empty()) refusal = search.misfit();
  SetCuptiStatus(CuptiState::kMissing, refusal.empty() ? GetSettings().cupti : refusal);
}

void OnDeviceAssert(std::string_view line) {
  if (Tracer* tracer = RunningTracer()) WriteDeviceAssert(line, *tracer);
}

void OnDriverFault(const DriverFault& fault) {
  if (Tracer* tracer = RunningTracer()) WriteFaultReport(fault, *tracer);
}

void StartWithDriver(CuptiState success) {
  void* const library = LoadDriverFunctions();
  if (!tried.exchange(true)) Subscribe(success);
  Tracer* tracer = StartTracer();
  if (tracer == nullptr) return;
  tracer->python_stacks.Discover();
  if (success == CuptiState::kLate) tracer->streams.CountCapture(1);  // one may have begun unseen
  if (success == CuptiState::kLive && CuptiSeesAll() && !tracer->settings.all_calls) DriverLaunches::Watch();
  const OwnCalls own;
  int version = 0;
  driver.version(&version);
  const std::string_view blocking = protocol::Variable("CUDA_LAUNCH_BLOCKING");
  tracer->launches_block = !blocking.empty() && blocking != "0";
  const std::string_view connections = protocol::Variable("CUDA_DEVICE_MAX_CONNECTIONS");
  const uint32_t channels = Channels::Count(protocol::ParseNumber<uint32_t>(connections).value_or(0));
  tracer->markers.SetChannels(channels);
  const bool hears = tracer->settings.fault_report && CuptiIsLive() && TapFaultReport(library, OnDriverFault);
  tracer->definitions.Write(wire::Record::kSources, 0, [&](Encoder& out) {
    out.Number(wire::Sources::kDriverVersion, version);
    out.Number(wire::Sources::kLaunchBlocking, tracer->launches_block.load());
    out.Number(wire::Sources::kHearsFaultReport, hears);
    out.Number(wire::Sources::kChannels, channels);
  });
  if (CuptiIsLive()) TapDeviceAsserts(library, OnDeviceAssert);
  if (CuptiIsLive() && tracer->settings.gpu_times) StartGpuTimes(*LiveSubscription().cupti, tracer->definitions);
}

void OnDriverStarted(CuptiState success) {
  if (driver_seen.exchange(true)) return;
  const KeepErrno keep_errno;
  WithRoomyStack([&] { StartWithDriver(success); });
  if (Tracer* tracer = RunningTracer()) NoteCudaStart(*tracer, success != CuptiState::kLate);  // on the caller's stack
}

}  // namespace

Subscription LiveSubscription() { return CuptiIsLive() ? *subscription : Subscription{}; }

bool WantsCupti() {
  return CuptiIsLive() || (!tried && GetSettings().cupti != protocol::kCuptiOff && OtherInjection().empty());
}

const CuptiLibrary& SettleCupti(const CuptiLibrary& opened) {
  if (const CuptiLibrary* in_use = LiveSubscription().cupti) return *in_use;
  if (settled == nullptr) {
    CuptiSearch search = StartSearch();
    const bool named = !GetSettings().cupti.empty();
    const CuptiLibrary* best = named || search.Predates(opened) ? search.Next() : &opened;
    const CuptiLibrary* none = nullptr;
    settled.compare_exchange_strong(none, best != nullptr ? best : &opened);
  }
  return *settled;
}

bool Attach() {
  if (OtherInjection().empty() && !tried.exchange(true)) WithRoomyStack([] { Subscribe(CuptiState::kLive); });
  return CuptiIsLive();
}

void AttachIfDriverStarted() {
  if (driver_seen) return;
  WithRoomyStack([] {
    if (!OtherInjection().empty() || LoadDriverFunctions() == nullptr) return;
    int devices = 0;
    if (const OwnCalls own; driver.device_count(&devices) != CUDA_SUCCESS) return;
    OnDriverStarted(CuptiState::kLate);
  });
}

void DropCallback(const Api& api) {
  if ((GetSettings().all_calls && !api.glue) || !recorded_by_callback[api.slot].exchange(false)) return;
  if (!ClientWants(DomainOf(api), api.slot % kCallbackIds)) Enable(DomainOf(api), api.slot % kCallbackIds, false);
}

void RestoreCallback(const Api& api) {
  if (Enable(DomainOf(api), api.slot % kCallbackIds, true) == CUPTI_SUCCESS) recorded_by_callback[api.slot] = true;
}

void EnableForClient(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool enable) {
  if (!Needed(domain, id) && (enable || domain != CUPTI_CB_DOMAIN_DRIVER_API)) Enable(domain, id, enable);
}

void EnableDomainForClient(CUpti_CallbackDomain domain, bool enable) {
  if (enable || domain == CUPTI_CB_DOMAIN_SYNCHRONIZE || domain == CUPTI_CB_DOMAIN_NVTX) {
    EnableDomain(domain, enable);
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
