#include "shim/record/recorder.h"

#include <algorithm>

#include "shim/cupti/driver.h"
#include "shim/process/tracer.h"
#include "shim/protocol/errors.h"
#include "shim/record/device.h"

namespace culprit::shim {
namespace {

using Field = wire::Call;
using wire::StreamKind;

constexpr size_t kMaxLogBytes = 1024;
constexpr size_t kSampleEntryBytes = 15;
constexpr uint64_t kSlowCallNs = 500'000;
constexpr uint64_t kTicketsBetweenSamples = 64;  // lets the collector forget finished work

bool IsSync(Op op) { return op >= Op::kSyncContext && op <= Op::kSyncEvent; }

}  // namespace

Recorder::Recorder(Tracer& tracer, Lane& lane, uint32_t thread) : tracer_(tracer), lane_(lane), thread_(thread) {
  driver_log_.reserve(kMaxLogBytes);
}

StreamName Recorder::NameOf(uint64_t handle) const {
  auto* const default_stream = api_->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  return {handle != 0 ? reinterpret_cast<CUstream>(handle) : default_stream, context_, thread_};
}

// A failed call, or one that loads a module, gets its stack when it returns.
bool Recorder::NeedsStack() const {
  switch (api_->op) {
    case Op::kOther:
      return sampled_;
    case Op::kSignal:
    case Op::kWaitSignal:
    case Op::kQueryStream:
    case Op::kQueryEvent:
    case Op::kRecordEvent:
    case Op::kWaitEvent:
    case Op::kGetLastError:
    case Op::kPeekLastError:
    case Op::kDescribeError:
    case Op::kEditGraph:
      return false;
    default:
      return true;
  }
}

bool Recorder::CanBlock() {
  if (api_->waits == Waits::kNever) return false;
  if (api_->op == Op::kRelease) return arguments_.handle != 0;
  if (api_->op == Op::kCopy) return arguments_.direction != Direction::kDeviceToDevice;
  if (api_->op == Op::kMemset) return !api_->takes_stream;
  return api_->waits != Waits::kFirstUse || tracer_.kernels.IsFirstUse(arguments_.function, api_->op == Op::kLaunch,
                                                                       context_ != nullptr ? context_->id : 0);
}

bool Recorder::MarkersWork(const Stream& stream) const {
  const Context* context = stream.context.load(std::memory_order_relaxed);
  return context != nullptr && !context->refuses_markers && tracer_.settings.MarkerInterval(stream.kind) != 0;
}

bool Recorder::WantsMarker() {
  if (!MarkersWork(*stream_)) return false;
  if (kernel_ != nullptr && kernel_->triggers_dependents) {
    stream_->deferred = true;
    return false;
  }
  // A blocking download has finished when it returns.
  if (api_->op == Op::kCopy && !api_->takes_stream && arguments_.direction == Direction::kDeviceToHost) return false;
  return api_->op == Op::kGraphLaunch || ticket_ - stream_->marked >= tracer_.settings.MarkerInterval(stream_->kind);
}

Recorder::Stacks Recorder::CaptureStacks(Origin origin) {
  has_stack_ = true;
  return {tracer_.native_stacks.Capture(bounds_, origin, memo_), tracer_.python_stacks.Capture()};
}

void Recorder::Mark(Stream& stream, uint64_t value) {
  const bool issued = tracer_.markers.Issue(stream, value);
  const uint64_t tickets = stream.Tickets();
  stream.deferred.store(false, std::memory_order_relaxed);
  // Written before the stream is left, so that the trace has a stream's markers in the order of their values.
  lane_.WriteTimed(wire::Record::kMarker, protocol::ClockNs(), 0, [&](Encoder& out) {
    out.Number(wire::Marker::kStream, stream.id.load(std::memory_order_relaxed));
    if (issued) out.Number(wire::Marker::kValue, value);
    if (tickets > value) out.Number(wire::Marker::kOverlap, tickets);
  });
  stream.Leave();
}

void Recorder::EnterStream() {
  if (api_->op == Op::kBeginCapture) tracer_.streams.CountCapture(1);
  Stream* const real = tracer_.streams.Find(NameOf(arguments_.stream));
  if (real == nullptr) return;
  stream_ = tracer_.streams.ThroughCapture(*real);

  // Catch up on a marker that was put off, unless this is the dependent launch for whose sake it was.
  const bool behind = stream_->deferred ? api_->IsWork() || api_->op == Op::kRecordEvent
                                        : api_->op == Op::kCopy && sampled_ && tracer_.settings.marker_interval > 1 &&
                                              stream_->Tickets() > stream_->marked;
  if (behind && !arguments_.programmatic && MarkersWork(*stream_)) [[unlikely]] {
    stream_->Enter();
    if (const uint64_t value = stream_->LeaveUnlessAlone()) Mark(*stream_, value);
  }
  if (api_->IsWork()) ticket_ = stream_->TakeTicket();
  if (api_->op == Op::kEndCapture && stream_ != real) tracer_.streams.RewindCapture(*stream_);
}

// A free or a module load can take milliseconds of its own, which says nothing of how long it waited. So watch,
// briefly, the work that it is about to wait for anyway: if that ends soon, the wait is known to be short.
void Recorder::Settle() {
  constexpr uint64_t kCertainWaitNs = 1'000'000;
  constexpr uint64_t kPossibleWaitNs = 100'000;
  const bool blocking_copy =
      api_->op == Op::kCopy && !api_->takes_stream && stream_ != nullptr && stream_->kind == StreamKind::kLegacy;
  if (IsSync(api_->op) || (api_->waits == Waits::kStream && !blocking_copy)) return;
  const bool certain = blocking_copy ? arguments_.direction != Direction::kUnknown
                                     : api_->op == Op::kRelease && !tracer_.uses_pools.load(std::memory_order_relaxed);
  const uint64_t deadline = entered_ns_ + (certain ? kCertainWaitNs : kPossibleWaitNs);
  bool watched = false;
  for (const Sample::Entry& busy : sample_.Busy()) {
    if (busy.stream->context != context_) continue;
    if (blocking_copy && (busy.stream == stream_ || busy.stream->kind == StreamKind::kNonBlocking)) continue;
    watched = true;
    while (busy.stream->id == busy.id && tracer_.markers.Done(*busy.stream) < busy.marked) {
      if (protocol::ClockNs() > deadline) return;
      _mm_pause();
    }
  }
  if (watched) settled_ns_ = std::max<uint64_t>(protocol::ClockNs() - entered_ns_, 1);
}

void Recorder::WriteSample(Encoder& out, uint32_t field) const {
  out.Message(field, [&] {
    if (sample_.size != 0) {
      out.Message(wire::Sample::kStream, [&] {
        for (const Sample::Entry& busy : sample_.Busy()) out.Varint(busy.id);
      });
      out.Message(wire::Sample::kDone, [&] {
        for (const Sample::Entry& busy : sample_.Busy()) out.Varint(busy.done);
      });
    }
    out.Number(wire::Sample::kPartial, sample_.partial);
  });
}

void Recorder::WriteArguments(Encoder& out) const {
  out.Number(Field::kHandle, arguments_.handle);
  out.Number(Field::kSource, arguments_.source);
  out.Number(Field::kBytes, arguments_.bytes);
  out.Number(Field::kDirection, arguments_.direction);
  out.Number(Field::kHandleSpan, arguments_.handle_span);
  out.Number(Field::kSourceSpan, arguments_.source_span);
  out.Number(Field::kValue, arguments_.value);
  out.Number(Field::kProgrammatic, arguments_.programmatic);
  if (api_->op == Op::kLaunch) out.Packed(Field::kShape, arguments_.shape);
  if (UsesStream() && stream_ == nullptr) out.Number(Field::kStreamHandle, arguments_.stream);
}

void Recorder::Enter(const CallView& call) {
  const Api& api = call.api;
  if (tracer_.rotation.IsDue(tracer_.folder)) [[unlikely]]
    tracer_.rotation.Step();
  api_ = &api;
  frame_ = call.origin.frame;
  stream_ = nullptr;
  kernel_ = nullptr;
  ticket_ = settled_ns_ = kernel_handle_ = destroyed_context_ = 0;
  has_stack_ = sampled_ = loaded_module_ = false;
  driver_log_.clear();
  const uint32_t api_id = tracer_.apis.Id(api);
  if (api.capture == nullptr && (api.op == Op::kOther || api.op == Op::kGetLastError)) {
    context_ = nullptr;
    entered_ns_ = protocol::ClockNs();
    lane_.WriteTimed(wire::Record::kEnter, entered_ns_, 0, [&](Encoder& out) { out.Number(Field::kApi, api_id); });
    return;
  }

  arguments_ = {};
  if (api.capture != nullptr && call.parameters != nullptr) api.capture(call.parameters, false, arguments_);
  context_ = tracer_.streams.FindContext(context_handle_);
  sampled_ = CanBlock();
  const Stacks stacks = NeedsStack() ? CaptureStacks(call.origin) : Stacks{};
  if (UsesStream()) EnterStream();
  const uint32_t stream_id = stream_ != nullptr ? stream_->id.load(std::memory_order_relaxed) : 0;
  if (api.op == Op::kCreate && api.takes_stream) tracer_.uses_pools.store(true, std::memory_order_relaxed);
  keeper_.Begin(api, arguments_, stream_);

  entered_ns_ = protocol::ClockNs();
  if (sampled_) tracer_.markers.Take(sample_, false);
  lane_.WriteTimed(wire::Record::kEnter, entered_ns_, sampled_ ? sample_.size * kSampleEntryBytes : 0,
                   [&](Encoder& out) {
                     out.Number(Field::kApi, api_id);
                     out.Number(Field::kStack, stacks.native);
                     out.Number(Field::kPythonStack, stacks.python);
                     out.Number(Field::kContext, context_ != nullptr ? context_->id : 0);
                     out.Number(Field::kStream, stream_id);
                     out.Number(Field::kTicket, ticket_);
                     WriteArguments(out);
                     if (sampled_) WriteSample(out, Field::kBefore);
                   });
  if (sampled_ && sample_.size != 0) Settle();
  if (api.op == Op::kRelease && api.resource == Resource::kStream && stream_ != nullptr) {
    if (Stream* real = tracer_.streams.Find(NameOf(arguments_.stream))) tracer_.streams.Remove(*real);
    stream_ = nullptr;
  }
  if ((api.driver || call.has_kernel_handle) && arguments_.function != 0 &&
      (api.op == Op::kLaunch || api.op == Op::kAddNode)) {
    DescribeKernel(arguments_, call.kernel_name);
  }
}

void Recorder::WriteInstant(const Api& api) {
  if (tracer_.rotation.IsDue(tracer_.folder)) [[unlikely]]
    tracer_.rotation.Step();
  const uint32_t api_id = tracer_.apis.Id(api);
  lane_.Write(wire::Record::kInstant, 0, [&](Encoder& out) { out.Number(Field::kApi, api_id); });
}

void Recorder::MeetContext(Context* context) {
  if (context == nullptr || context->described) [[likely]]
    return;
  DescribeContext(*context, tracer_.definitions);
  if (context->described && tracer_.settings.marker_interval != 0) tracer_.markers.Ready(*context);
}

void Recorder::EnterNested(const CallView& call) {
  const bool has_kernel = call.api.op == Op::kLaunch || call.api.op == Op::kAddNode;
  if (!has_kernel || !call.api.driver || call.api.op != api_->op || kernel_ != nullptr) return;
  if (call.api.capture == nullptr || call.parameters == nullptr) return;
  if (context_ == nullptr) MeetContext(tracer_.streams.FindContext(context_handle_));
  Arguments launch;
  call.api.capture(call.parameters, false, launch);
  DescribeKernel(launch, call.kernel_name);
}

void Recorder::DescribeKernel(const Arguments& launch, const char* name) {
  kernel_handle_ = launch.function;
  kernel_ = tracer_.kernels.Find(launch.function, name);
  if (kernel_ == nullptr) return;
  const KernelArguments arguments(*kernel_, launch);
  lane_.Write(wire::Record::kDetail, arguments.Numbers().size() * Encoder::kMaxNumberBytes, [&](Encoder& out) {
    out.Number(Field::kKernel, kernel_->id);
    if (api_->op == Op::kAddNode) out.Packed(Field::kShape, launch.shape);
    out.Packed(Field::kArguments, arguments.Numbers());
  });
}

void Recorder::NoteDriverLog(std::string_view message) {
  if (api_ == nullptr || message.starts_with("Returning ")) return;  // that line only repeats the error code
  if (!driver_log_.empty() && driver_log_.size() < kMaxLogBytes) driver_log_ += '\n';
  driver_log_ += message.substr(0, kMaxLogBytes - driver_log_.size());
}

void Recorder::ExitStream(bool succeeded) {
  Streams& streams = tracer_.streams;
  if (api_->op == Op::kCreate && api_->resource == Resource::kStream) {
    if (!succeeded) return;
    const StreamName name = NameOf(arguments_.handle);
    if (Stream* stale = streams.Find(name)) streams.Remove(*stale);  // destroyed where we could not see it
    stream_ = streams.Add(name, static_cast<unsigned>(arguments_.value));
    return;
  }
  if (api_->op == Op::kBeginCapture && !succeeded) streams.CountCapture(-1);
  if (api_->op == Op::kEndCapture) {
    if (stream_ == nullptr || stream_->kind != StreamKind::kCapture) return;
    if (streams.ThroughCapture(*stream_->capturing) != stream_) streams.EndCapture(stream_->capture);
    return;
  }
  if (!succeeded || api_->op == Op::kRelease) return;
  if (stream_ == nullptr) {
    stream_ = streams.ThroughCapture(*streams.Add(NameOf(arguments_.stream), 0));
    if (api_->IsWork()) ticket_ = stream_->TakeTicket();
  } else if (stream_->kind != StreamKind::kCapture && (api_->op == Op::kBeginCapture || api_->op == Op::kWaitEvent)) {
    stream_ = streams.ThroughCapture(*stream_);
  }
}

void Recorder::WriteFailure(Encoder& out, uint32_t result) const {
  out.Text(Field::kDriverLog, driver_log_);
  if (protocol::IsSticky(result) || context_ == nullptr) return;
  if (kernel_handle_ != 0) out.Message(Field::kLimits, [&] { WriteLaunchLimits(kernel_handle_, out); });
  if (result == protocol::kOutOfMemory && context_->described) {
    const RelaxedCapture relaxed;
    size_t free = 0;
    size_t total = 0;
    if (driver.memory_info(&free, &total) == CUDA_SUCCESS) out.Always(Field::kFreeDeviceBytes, free);
  }
}

void Recorder::Exit(const CallView& call, uint32_t result) {
  const Api& api = call.api;
  const bool failed = protocol::IsFailure(result);
  if (protocol::IsSticky(result)) tracer_.rotation.KeepThePast();
  if (api.capture == nullptr && (api.op == Op::kOther || api.op == Op::kGetLastError) && !failed && !loaded_module_) {
    lane_.WriteTimed(wire::Record::kExit, protocol::ClockNs(), 0,
                     [&](Encoder& out) { out.Number(Field::kResult, result); });
    api_ = nullptr;
    return;
  }

  const Context* const entry_context = context_;
  const Stream* const entry_stream = stream_;
  const uint64_t entry_ticket = ticket_;
  const uint64_t entry_handle = arguments_.handle;
  const bool has_outputs = result == 0 && api.capture != nullptr && call.parameters != nullptr &&
                           (api.op == Op::kCreate || api.op == Op::kEndCapture || api.op == Op::kReveal);
  if (has_outputs) api.capture(call.parameters, true, arguments_);
  if (api.op != Op::kReset) context_ = tracer_.streams.FindContext(context_handle_);
  if (result == 0 && api.op != Op::kReset) MeetContext(context_);
  if (UsesStream() || api.resource == Resource::kStream) ExitStream(!failed);
  const Stacks stacks = !has_stack_ && (failed || loaded_module_) ? CaptureStacks(call.origin) : Stacks{};
  const bool name_only = api.op == Op::kLaunch && kernel_ == nullptr && call.kernel_name != nullptr;
  if (name_only) kernel_ = tracer_.kernels.FindByName(call.kernel_name);

  uint64_t marker = 0;
  if (ticket_ != 0 && !failed && WantsMarker()) {
    marker = stream_->LeaveUnlessAlone();
  } else if (ticket_ != 0) {
    stream_->Leave();
  }

  // The time comes first: a sample vouches for every marker that the trace shows before it.
  const uint64_t now = protocol::ClockNs();
  const bool sampled = sampled_ || failed || now - entered_ns_ > kSlowCallNs ||
                       (ticket_ != 0 && ticket_ % kTicketsBetweenSamples == 0) ||
                       (api.op == Op::kRelease && api.resource != Resource::kEvent);
  if (sampled) tracer_.markers.Take(sample_, protocol::IsSticky(result));
  const size_t variable_bytes = (sampled ? sample_.size * kSampleEntryBytes : 0) + driver_log_.size();
  lane_.WriteTimed(wire::Record::kExit, now, variable_bytes, [&](Encoder& out) {
    out.Number(Field::kResult, result);
    out.Number(Field::kStack, stacks.native);
    out.Number(Field::kPythonStack, stacks.python);
    if (context_ != entry_context && context_ != nullptr) out.Number(Field::kContext, context_->id);
    if (stream_ != entry_stream && stream_ != nullptr) out.Number(Field::kStream, stream_->id.load());
    if (ticket_ != entry_ticket) out.Number(Field::kTicket, ticket_);
    if (name_only) out.Number(Field::kKernel, kernel_->id);
    if (has_outputs) {
      if (arguments_.handle != entry_handle) out.Number(Field::kHandle, arguments_.handle);
      out.Number(Field::kBytes, arguments_.bytes);
      out.Number(Field::kImplicit, arguments_.implicit);
    }
    if (tracer_.settings.gpu_times && ticket_ != 0) out.Number(Field::kCorrelation, call.correlation);
    out.Number(Field::kMarking, marker != 0);
    out.Number(Field::kSettledNs, settled_ns_);
    out.Number(Field::kLoadedModule, loaded_module_);
    out.Number(Field::kDestroyedContext, destroyed_context_);
    if (sampled) WriteSample(out, Field::kAfter);
    if (failed) WriteFailure(out, result);
  });
  if (marker != 0) Mark(*stream_, marker);
  keeper_.End(api, arguments_, stream_, result, context_ != nullptr ? context_->id : 0, destroyed_context_);
  api_ = nullptr;
}

}  // namespace culprit::shim
