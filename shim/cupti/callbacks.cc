#include "shim/cupti/callbacks.h"

#include <cstring>

#include "shim/api/newer.h"
#include "shim/cupti/driver_launches.h"
#include "shim/cupti/gpu_times.h"
#include "shim/cupti/hot_getters.h"
#include "shim/cupti/subscriber.h"
#include "shim/driver/driver.h"
#include "shim/guards/spare_stack.h"
#include "shim/pools/pytorch.h"
#include "shim/protocol/errors.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

std::atomic<bool> driver_ready = false;

void OnDriverLog(void* /*user*/, int /*level*/, char* message, size_t length) {
  if (thread_recorder != nullptr && !OwnCalls::Active()) {
    thread_recorder->NoteDriverLog({message, strnlen(message, length)});
  }
}

// What the driver refuses while it is still starting.
[[gnu::cold, gnu::noinline]] void OnceDriverIsReady() {
  const OwnCalls own;
  int devices = 0;
  if (driver.device_count(&devices) != CUDA_SUCCESS || driver_ready.exchange(true)) return;
  FlushGpuTimesAtExit();
  void* handle = nullptr;
  driver.register_log(OnDriverLog, nullptr, &handle);
  RunningTracer()->definitions.Write(wire::Record::kSources, 0, [&](Encoder& out) {
    out.Always(wire::Sources::kDeviceCount, static_cast<uint32_t>(devices));
  });
}

// The result and the parameters lie in the CUDA function's own frame.
const void* FrameOf(const CUpti_CallbackData& data) {
  const void* frame = data.functionReturnValue != nullptr ? data.functionReturnValue : data.functionParams;
  return frame != nullptr ? frame : &data;
}

// The kernel's name is only valid for launches.
CallView ViewOf(const Api& api, const CUpti_CallbackData& data) {
  const char* const kernel = api.op == Op::kLaunch ? data.symbolName : nullptr;
  return {api, data.functionParams, {FrameOf(data)}, kernel, data.correlationId};
}

[[gnu::hot, gnu::noinline]] void OnEnter(uint32_t slot, const CUpti_CallbackData& data) {
  if (!recorded_by_callback[slot].load(std::memory_order_relaxed)) [[unlikely]]
    return;
  const KeepErrno keep_errno;
  Recorder* recorder = ThisRecorder();
  if (recorder == nullptr) [[unlikely]]
    return;
  const Api* known = FindApi(slot);
  const Api& api = known != nullptr ? *known : DescribeNewer(slot, data.functionName);
  const CallView call = ViewOf(api, data);
  recorder->SetContext(data.context);
  if (!driver_ready.load(std::memory_order_relaxed)) OnceDriverIsReady();
  if (recorder->IsNested(call.origin.frame)) {
    recorder->EnterNested(call);
  } else {
    if (api.MayEndContext()) [[unlikely]]
      FlushGpuTimes();
    recorder->Enter(call);
    DriverLaunches::Enter(recorder->call(), known == nullptr);
    TapPyTorch(api);
  }
}

[[gnu::hot, gnu::noinline]] void EndOpenCall(Recorder& recorder, const CUpti_CallbackData& data) {
  const KeepErrno keep_errno;
  const Api& api = *recorder.call().api;
  const auto* result = static_cast<const uint32_t*>(data.functionReturnValue);
  const uint32_t code = result == nullptr || api.no_result ? 0 : *result;
  recorder.Exit(ViewOf(api, data), code);
  DriverLaunches::Exit(api, recorder.call().arguments);
  if (code == 0) [[likely]]
    return;
  if (protocol::IsFailure(code)) RestoreErrorChecks(api);
  if (code == protocol::kNotPermitted && !api.driver) refusal_had_callback = true;
  if (protocol::IsSticky(code)) FlushGpuTimesAtFault();
}

// Half of all exits are those of nested calls, so this much saves no register.
[[gnu::always_inline]] inline void OnExit(uint32_t slot, const CUpti_CallbackData& data) {
  Recorder* const recorder = thread_recorder;
  if (recorder == nullptr) [[unlikely]]
    return;
  recorder->SetContext(data.context);
  if (recorder->IsOpen(slot, FrameOf(data))) EndOpenCall(*recorder, data);
}

// The client's callbacks run inside ours, so its timing and its own calls are those of the program's call.
[[gnu::noinline]] void OnApiWithClient(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                       const CUpti_CallbackData& data) {
  if (data.callbackSite == CUPTI_API_ENTER) OnEnter(ApiSlot(domain, id), data);
  CallClient(domain, id, &data);
  if (data.callbackSite == CUPTI_API_EXIT) OnExit(ApiSlot(domain, id), data);
}

void OnModuleLoaded(Tracer& tracer, CUcontext handle, const CUpti_ModuleResourceData& module) {
  const Cubin cubin({module.pCubin, module.cubinSize});
  const DeviceCode code = InspectDeviceCode(cubin, tracer.settings.fault_report);
  tracer.kernels.OnModuleLoaded(code);
  if (code.launches_kernels) tracer.markers.words().Stop();
  if (!tracer.settings.fault_report) return;
  const Context* const context = tracer.streams.FindContext(handle);
  tracer.loaded_code.OnLoad(context != nullptr ? context->OwnerOfModules() : 0, module.moduleId, cubin, code);
}

[[gnu::cold, gnu::noinline]] void OnResource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  Tracer* tracer = RunningTracer();
  if (tracer == nullptr) return;
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    if (module != nullptr && module->pCubin != nullptr)
      WithRoomyStack([&] { OnModuleLoaded(*tracer, data.context, *module); });
    if (thread_recorder != nullptr) thread_recorder->NoteModuleLoad();
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    tracer->kernels.ForgetHandles();
    if (module != nullptr) tracer->loaded_code.OnUnload(module->moduleId);
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    tracer->kernels.ForgetHandles();
    const uint32_t context = tracer->streams.DestroyContext(data.context);
    tracer->loaded_code.OnContextDestroyed(context);
    if (thread_recorder != nullptr) thread_recorder->NoteContextDestroyed(context);
  }
}

[[gnu::cold, gnu::noinline]] void OnOtherDomain(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  CallClient(domain, id, data);
  const KeepErrno keep_errno;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) OnResource(id, *static_cast<const CUpti_ResourceData*>(data));
  if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
    OnCuptiFatalError(static_cast<const CUpti_StateData*>(data)->notification.message);
  }
}

}  // namespace

[[gnu::hot]] void OnCallback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API) [[unlikely]]
    return OnOtherDomain(domain, id, data);
  if (OwnCalls::Active() || id >= kCallbackIds) [[unlikely]]
    return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (client_callback.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
    return OnApiWithClient(domain, id, call);
  if (call.callbackSite != CUPTI_API_ENTER) return OnExit(ApiSlot(domain, id), call);
  OnEnter(ApiSlot(domain, id), call);
}

}  // namespace culprit::shim
