#include "shim/record/recorder.h"

#include "shim/protocol/errors.h"
#include "shim/record/device.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxLogBytes = 1024;

}  // namespace

Recorder::Recorder(Recording& recording, Lane& lane, uint32_t thread)
    : recording_(recording), lane_(lane), streams_(recording.streams, thread) {
  driver_log_.reserve(kMaxLogBytes);
}

void Recorder::Enter(const CallView& view) {
  recording_.rotation.StepIfDue();
  static_cast<CallState&>(call_) = {&view.api, view.origin.frame};
  driver_log_.clear();
  const uint32_t api_id = recording_.apis.Id(view.api);
  if (!view.api.plain) return EnterInFull(view, api_id);
  call_.entered_ns = protocol::ClockNs();
  encoder_.WritePlainEnter(api_id, call_.entered_ns);
}

void Recorder::EnterInFull(const CallView& view, uint32_t api_id) {
  const Api& api = view.api;
  call_.arguments = {};
  if (view.HasArguments()) api.capture(view.parameters, false, call_.arguments);
  call_.context = recording_.streams.FindContext(current_context_);
  call_.can_block = waits_.CanBlock(call_);
  const StackIds stacks = stacks_.AtEntry(call_, view.origin);
  if (api.UsesStream()) streams_.Enter(call_);
  if (call_.stream != nullptr) {
    markers_.CatchUp(call_);
    MarkerPolicy::TakeTicket(call_);
  }
  if (api.op == Op::kCreate && api.takes_stream) recording_.uses_pools.store(true, std::memory_order_relaxed);
  retainer_.Begin(call_);

  call_.entered_ns = protocol::ClockNs();
  const Sample* before = waits_.SampleBefore(call_);
  encoder_.WriteEnter(call_, api_id, stacks, before);
  if (before != nullptr && before->size != 0) waits_.Settle(call_, *before);
  if (api.op == Op::kRelease && api.resource == Resource::kStream) streams_.Forget(call_);
  if ((api.driver || view.has_kernel_handle) && call_.arguments.function != 0 && api.traits().names_kernel) {
    DescribeKernel(call_.arguments, view.kernel_name);
  }
}

void Recorder::EnterNested(const CallView& view) {
  const Api& api = view.api;
  if (!api.traits().names_kernel || !api.driver || api.op != call_.api->op) return;
  if (call_.kernel != nullptr || !view.HasArguments()) return;
  if (call_.context == nullptr) MeetContext(recording_.streams.FindContext(current_context_));
  Arguments launch;
  api.capture(view.parameters, false, launch);
  DescribeKernel(launch, view.kernel_name);
}

void Recorder::Exit(const CallView& view, uint32_t result) {
  if (view.api.plain && !protocol::IsFailure(result) && !call_.loaded_module) {
    encoder_.WritePlainExit(result, protocol::ClockNs());
  } else {
    ExitInFull(view, result);
  }
  call_.api = nullptr;
}

void Recorder::ExitInFull(const CallView& view, uint32_t result) {
  const Api& api = view.api;
  const bool failed = protocol::IsFailure(result);
  if (protocol::IsSticky(result)) recording_.rotation.KeepThePast();
  CallExit exit{.result = result, .driver_log = driver_log_};
  exit.has_outputs = result == 0 && api.traits().outputs && view.HasArguments();
  if (exit.has_outputs) api.capture(view.parameters, true, call_.arguments);
  if (api.op != Op::kReset) {
    call_.context = recording_.streams.FindContext(current_context_);
    if (result == 0) MeetContext(call_.context);
  }
  if (api.UsesStream() || api.resource == Resource::kStream) streams_.Exit(call_, !failed);
  if (call_.stream != nullptr && call_.ticket == 0) MarkerPolicy::TakeTicket(call_);
  exit.stacks = stacks_.AtExit(call_, view.origin, failed);
  if (api.op == Op::kLaunch && call_.kernel == nullptr && view.kernel_name != nullptr) {
    call_.kernel = recording_.kernels.FindByName(view.kernel_name);
    exit.late_kernel = call_.kernel->id;
  }
  const uint64_t marker = call_.ticket != 0 ? markers_.Choose(call_, !failed) : 0;
  exit.marking = marker != 0;
  if (recording_.settings.gpu_times && call_.ticket != 0) exit.correlation = view.correlation;

  // The time comes first: a sample vouches for every marker that the trace shows before it.
  exit.time_ns = protocol::ClockNs();
  exit.after = waits_.SampleAfter(call_, result, exit.time_ns);
  encoder_.WriteExit(call_, exit);
  if (marker != 0) markers_.Mark(*call_.stream, marker);
  retainer_.End(call_, result);
}

void Recorder::WriteInstant(const Api& api) {
  recording_.rotation.StepIfDue();
  encoder_.WriteInstant(recording_.apis.Id(api));
}

void Recorder::MeetContext(Context* context) {
  if (context == nullptr || context->described) [[likely]]
    return;
  DescribeContext(*context, recording_.definitions);
  if (context->described && recording_.settings.marker_interval != 0) recording_.markers.Ready(*context);
}

void Recorder::DescribeKernel(const Arguments& launch, const char* name) {
  call_.kernel_handle = launch.function;
  call_.kernel = recording_.kernels.Find(launch.function, name);
  if (call_.kernel != nullptr) encoder_.WriteKernel(call_, launch);
}

void Recorder::NoteDriverLog(std::string_view message) {
  if (call_.api == nullptr || message.starts_with("Returning ")) return;  // that line only repeats the error code
  if (!driver_log_.empty() && driver_log_.size() < kMaxLogBytes) driver_log_ += '\n';
  driver_log_ += message.substr(0, kMaxLogBytes - driver_log_.size());
}

}  // namespace culprit::shim
