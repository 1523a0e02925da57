#include "shim/record/recorder.h"

#include <memory>

#include "shim/protocol/errors.h"
#include "shim/record/device.h"

namespace culprit::shim {

Recorder::Recorder(Recording& recording, Lane& lane, uint32_t thread, std::string_view thread_name)
    : recording_(recording),
      lane_(lane),
      streams_(recording.streams, thread),
      stacks_(recording.native_stacks, recording.python_stacks, thread_name) {}

[[gnu::hot]] void Recorder::Enter(const CallView& view) {
  lane_.Prefetch();
  recording_.rotation.StepIfDue();
  static_cast<CallState&>(call_) = {};  // and then filled in place: a copy would wait for its own stores
  call_.api = &view.api;
  call_.frame = view.origin.frame;
  failures_.Enter(view.api);
  const uint32_t api_id = recording_.apis.Id(view.api);
  if (!view.api.plain) [[likely]]
    return EnterInFull(view, api_id);
  call_.entered_ns = protocol::ClockNs();
  encoder_.WritePlainEnter(api_id, call_.entered_ns);
}

[[gnu::always_inline]] inline void Recorder::EnterInFull(const CallView& view, uint32_t api_id) {
  const Api& api = view.api;
  std::construct_at(&call_.arguments)->list = &list_;  // in place: a copy would wait for its own stores
  call_.arguments.bytes_unknown = !view.HasArguments();
  if (view.HasArguments()) [[likely]]
    kCaptures[api.capture](view.parameters, false, call_.arguments);
  call_.is_work =
      api.traits().work && (!api.traits().transfer || call_.arguments.bytes != 0 || call_.arguments.bytes_unknown);
  if (api.op == Op::kGraphLaunch) [[unlikely]] {
    call_.replayed = recording_.idle_graphs.ContentOf(call_.arguments.handle);
    call_.is_work = call_.replayed != GraphContent::kNothing;
  }
  contexts_.Enter(call_);
  if (api.op == Op::kLaunch) [[likely]]
    call_.kernel = recording_.kernels.Launched(call_.arguments.function, call_.ContextId());
  if (call_.kernel != nullptr) [[likely]] {
    __builtin_prefetch(call_.kernel);
  } else {
    call_.can_block = waits_.CanBlock(call_);
  }
  test_.Note(lane_);
  sources_.Enter(call_);
  const StackIds stacks = stacks_.AtEntry(call_, view.origin);
  if (call_.kernel != nullptr) __builtin_prefetch(call_.kernel->parameters.data());
  if (api.op == Op::kBeginCapture) [[unlikely]]
    markers_.BeforeCapture(call_);
  if (api.UsesStream()) [[likely]]
    streams_.Enter(call_);
  markers_.CatchUp(call_);
  if (api.Releases(Resource::kStream)) [[unlikely]]
    markers_.BeforeDestruction(call_);
  MarkerPolicy::TakeTicket(call_);
  markers_.BeforeWork(call_);
  if (api.op == Op::kCreate && api.takes_stream) [[unlikely]]
    recording_.uses_pools.store(true, std::memory_order_relaxed);
  retainer_.Begin(call_);

  call_.entered_ns = protocol::ClockNs();
  const Sample* before = waits_.SampleBefore(call_);
  encoder_.WriteEnter(call_, api_id, stacks, before);
  if (before != nullptr && before->size != 0) [[unlikely]]
    waits_.Settle(call_, *before);
  if (api.Releases(Resource::kStream)) [[unlikely]]
    streams_.Forget(call_);
  if (call_.kernel == nullptr && (api.driver || view.has_kernel_handle) && call_.arguments.function != 0 &&
      api.traits().names_kernel) [[unlikely]]
    DescribeKernel(call_.arguments, view.kernel_name);
}

// The driver's call inside the runtime's shows what that one's arguments do not.
void Recorder::ReadNested(const CallView& view) {
  const Api& api = view.api;
  const Op outer = call_.api->op;
  const bool for_kernel = api.op == outer && api.traits().names_kernel;
  const bool for_extents = api.op == outer && api.traits().transfer && call_.arguments.bytes_unknown;
  const bool for_stream = outer == Op::kUnknown && call_.stream == nullptr && api.traits().work && api.UsesStream();
  if (!(for_kernel || for_extents || for_stream) || !view.HasArguments()) [[unlikely]]
    return;
  Arguments inner{.list = &list_};
  kCaptures[api.capture](view.parameters, false, inner);
  if (for_kernel && inner.function != 0) [[likely]] {
    if (call_.context == nullptr) contexts_.Meet(contexts_.Current(api));
    DescribeKernel(inner, view.kernel_name);
  } else if (for_extents && !inner.bytes_unknown) {
    call_.arguments.bytes_unknown = false;
    encoder_.WriteExtents(inner);
  } else if (for_stream) {
    streams_.Adopt(call_, api, inner.stream);
    MarkerPolicy::TakeTicket(call_);
  }
}

[[gnu::hot]] void Recorder::Exit(const CallView& view, uint32_t result) {
  if (view.api.plain && !protocol::IsFailure(result) && !call_.loaded_module) [[unlikely]] {
    encoder_.WritePlainExit(result, protocol::ClockNs());
  } else {
    ExitInFull(view, result);
  }
  call_.api = nullptr;
}

[[gnu::always_inline]] inline void Recorder::ExitInFull(const CallView& view, uint32_t result) {
  const Api& api = view.api;
  const bool failed = protocol::IsFailure(result);
  if (failed && protocol::IsSticky(result)) [[unlikely]]
    recording_.rotation.KeepThePast();
  if ((failed || call_.loaded_module) && call_.kernel != nullptr && call_.kernel_handle == 0) [[unlikely]]
    call_.kernel_handle = recording_.kernels.LaunchedHandle(call_.arguments.function, call_.ContextId());
  CallExit exit{.result = result};
  exit.has_outputs = result == 0 && api.traits().outputs && view.HasArguments();
  if (exit.has_outputs) [[unlikely]]
    ReadOutputs(view);
  contexts_.Exit(call_, result == 0);
  if (api.resource == Resource::kGraphExec && result == 0) [[unlikely]]
    recording_.idle_graphs.Note(call_);
  if (call_.ticket == 0 && (api.UsesStream() || api.resource == Resource::kStream)) [[unlikely]] {
    streams_.Exit(call_, !failed);
    if (result == 0 && call_.stream != nullptr) contexts_.Meet(call_.stream->context, call_.stream->handle);
  }
  if (call_.ticket == 0) [[unlikely]]
    MarkerPolicy::TakeTicket(call_);
  exit.stacks = stacks_.AtExit(call_, view.origin, failed || (result != 0 && api.must_be_ready));
  exit.repeats_failure = failures_.Exit(call_, result);
  if (failed) [[unlikely]] {
    exit.driver_log = failures_.log();
    unread_.OnFailure(api);
  }
  if (api.op == Op::kLaunch && call_.kernel == nullptr) [[unlikely]] {
    const std::string_view name = view.kernel_name != nullptr ? view.kernel_name
                                  : exit.repeats_failure      ? failures_.failed_kernel()
                                                              : "";
    if (!name.empty()) call_.kernel = recording_.kernels.FindByName(name);
    if (call_.kernel != nullptr) exit.late_kernel = call_.kernel->id;
  }
  if (api.op == Op::kCopy && call_.ticket != 0 && !failed) [[unlikely]]
    sources_.Add(call_);
  const MarkerPolicy::Choice choice = markers_.Exit(call_, !failed);
  exit.marking = choice.marker != 0;
  exit.by_word = choice.by_word;
  if (recording_.settings.gpu_times && call_.ticket != 0) [[unlikely]]
    exit.correlation = view.correlation;

  // The time comes first: a sample vouches for every marker that the trace shows before it.
  exit.time_ns = protocol::ClockNs();
  exit.after = waits_.SampleAfter(call_, result, exit.time_ns);
  encoder_.WriteExit(call_, exit);
  markers_.Finish(call_, choice, result);
  retainer_.End(call_, result);
  if (!failed && (call_.can_block || call_.loaded_module || api.traits().on_graph)) [[unlikely]]
    NoteCode();
}

// After a fault the driver no longer tells which function a kernel's handle stands for.
void Recorder::NoteCode() {
  if (!recording_.settings.fault_report || call_.context == nullptr) return;
  if (call_.loaded_module && call_.api->Creates(Resource::kModule) && !call_.api->outlives_context)
    recording_.loaded_code.NameLastModule(call_.arguments.handle);
  if (call_.kernel == nullptr || call_.kernel_handle == 0) return;
  // Asking in another context than the launch's would load the kernel there.
  const Context* const runs_in = call_.stream != nullptr ? call_.stream->context.load() : call_.context;
  if (runs_in == call_.context || (runs_in != nullptr && runs_in->primary == call_.context))
    recording_.loaded_code.AddFunction(*call_.kernel, call_.kernel_handle, *call_.context,
                                       call_.api->op == Op::kLaunch);
}

void Recorder::ReadOutputs(const CallView& view) {
  Arguments& arguments = call_.arguments;
  arguments.list_kind = ListKind::kNone;  // the entry has that list
  kCaptures[view.api.capture](view.parameters, true, arguments);
  if (view.api.sized_by_driver && arguments.bytes == 0 && arguments.handle != 0 && contexts_.has_cupti()) {
    arguments.bytes = BytesFrom(arguments.handle);
  }
}

[[gnu::hot]] void Recorder::WriteBlock(uint32_t kind, Block& block, Origin origin, uint64_t live_bytes,
                                       uint64_t reserved_bytes) {
  recording_.blocks.Prefetch(block);
  lane_.Prefetch();
  recording_.rotation.StepIfDue();
  test_.Note(lane_);
  const StackIds stacks = stacks_.OfBlock(origin, kind == wire::Record::kBlockFreed);
  block.stack = stacks.native;
  block.python_stack = stacks.python;
  const bool retained = recording_.settings.max_size != 0 && kind != wire::Record::kBlockRefused;
  const uint64_t time = !retained                          ? protocol::ClockNs()
                        : kind == wire::Record::kBlockMade ? recording_.blocks.Add(block, lane_.tid())
                                                           : recording_.blocks.Remove(block);
  lane_.WriteTimed(kind, time, 0, [&](Encoder& out) {
    block.Write(out);
    if (!block.described) out.Always<6>(wire::Block::kLiveBytes, live_bytes);
    out.Rare(wire::Block::kReservedBytes, reserved_bytes);
  });
}

void Recorder::DescribeKernel(const Arguments& launch, const char* name) {
  call_.kernel_handle = launch.function;
  call_.kernel = recording_.kernels.Find(launch.function, name);
  if (call_.kernel == nullptr) return;
  encoder_.WriteKernel(call_, launch);
  if (call_.api->op == Op::kLaunch && call_.context != nullptr && call_.arguments.function != 0)
    recording_.kernels.NoteLaunch(call_.arguments.function, call_.context->id, *call_.kernel, launch.function);
  // A launch that blocks returns only after its own fault.
  if (call_.can_block && recording_.launches_block.load(std::memory_order_relaxed)) [[unlikely]]
    NoteCode();
}

}  // namespace culprit::shim
