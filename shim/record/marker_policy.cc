#include "shim/record/marker_policy.h"

#include <algorithm>

#include "shim/driver/driver.h"

namespace culprit::shim {
namespace {

using wire::StreamKind;

// A marker behind finished work takes a moment itself, in which its stream would look busy.
constexpr uint64_t kTimeToPassNs = 100'000;

// An asynchronous copy is left out: most wait for nothing, and none for more than its own stream needs.
bool MayWaitForOthers(const OpenCall& call) {
  return call.can_block && !(call.api->traits().transfer && call.api->takes_stream);
}

bool FreesMemory(const OpenCall& call) {
  return call.api->op == Op::kRelease && protocol::TraitsOf(call.api->resource).addressed && call.arguments.handle != 0;
}

bool Triggers(const OpenCall& call) { return call.kernel != nullptr && call.kernel->triggers_dependents; }

uint64_t Settled(const Stream& stream) { return std::max<uint64_t>(stream.marked, stream.refused); }

bool LacksMarker(const Stream& stream) { return stream.turnstile.Tickets() > Settled(stream); }

bool WaitsForContext(const OpenCall& call) {
  return call.api->op == Op::kSyncContext || (FreesMemory(call) && call.can_block);
}

bool MovesPinned(const OpenCall& call) {
  const auto is_pinned = [](uint64_t address) { return address != 0 && IsPinned(address); };
  return call.api->traits().transfer && (is_pinned(call.arguments.handle) || is_pinned(call.arguments.source));
}

// Whether the call itself makes a channel or the host wait for its stream's last work. Copies of pinned memory can have
// channels of their own, and neither an event nor a sync blocks one.
bool WaitsForOwnStream(const OpenCall& call) {
  const protocol::OpTraits& traits = call.api->traits();
  if (call.api->op != Op::kCopy || !call.api->takes_stream) return call.is_work || traits.holds_stream;
  return call.is_work && !MovesPinned(call);
}

// Whether the call may have returned only once its work had finished.
bool MayBeSynchronous(const OpenCall& call) {
  if (call.replayed == GraphContent::kEvents) return true;
  const Direction direction = call.arguments.direction;
  return call.can_block &&
         (direction == Direction::kHostToHost || direction == Direction::kUnknown || WaitsForOwnStream(call));
}

}  // namespace

inline bool MarkerPolicy::CanMark(const Stream& stream) const {
  const Context* context = stream.context.load(std::memory_order_relaxed);
  return context != nullptr && !context->refuses_markers && recording_.settings.MarkerInterval(stream.kind) != 0;
}

bool MarkerPolicy::WantsMarker(const OpenCall& call) const {
  Stream& stream = *call.stream;
  if (!CanMark(stream)) return false;
  if (Triggers(call)) {
    stream.deferred = true;
    return false;
  }
  const Api& api = *call.api;
  // A blocking download has finished when it returns.
  if (api.op == Op::kCopy && !api.takes_stream && call.arguments.direction == Direction::kDeviceToHost) return false;
  if (call.ticket - stream.marked >= recording_.settings.MarkerInterval(stream.kind)) return true;
  // While a capture is open, no marker can be added late.
  return api.traits().always_marked || stream.always_marked ||
         (stream.kind != StreamKind::kCapture && recording_.streams.AnyCapture());
}

bool MarkerPolicy::NeedsOwnStream(const OpenCall& call) const {
  const protocol::OpTraits& traits = call.api->traits();
  if (call.stream->trigger_thread != 0) return true;  // OutlastsTrigger decides
  if (call.stream->deferred) return call.is_work || call.api->op == Op::kRecordEvent;
  const bool crowded_out = call.stream->crowded_out;
  if ((!sparse_ && !crowded_out) || call.stream->kind == StreamKind::kCapture) return false;
  return call.can_block || traits.holds_stream || (traits.work ? crowded_out : traits.in_stream) ||
         call.api->Releases(Resource::kStream);
}

// Whether no dependent launch can start early behind the stream's last kernel once this call has been made. An event
// without timing is no obstacle to one, and the thread that launched the kernel may go on while another one waits.
bool MarkerPolicy::OutlastsTrigger(const OpenCall& call, const Stream& stream, bool awaited) const {
  const bool own = &stream == call.stream;
  if (call.is_work) return own || awaited;
  if (own && call.api->Releases(Resource::kStream)) return true;
  if (stream.trigger_thread != thread_) return false;
  if (call.api->op == Op::kSyncStream) return own;
  // The free of a pool's block waits for nothing.
  return WaitsForContext(call) && (call.api->traits().sync || !recording_.uses_pools);
}

bool MarkerPolicy::MayBlock(Stream& stream) {
  return !stream.may_wait.load(std::memory_order_relaxed) || stream.kind == StreamKind::kCapture ||
         recording_.markers.ClaimChannel(stream);
}

// Returns whether the marker behind the call's work has to wait. While a capture is open, none can be added late.
bool MarkerPolicy::CrowdOut(const OpenCall& call) {
  if (recording_.streams.AnyCapture() || MayBlock(*call.stream)) return false;
  call.stream->crowded_out = true;
  List(call);
  return true;
}

void MarkerPolicy::List(const OpenCall& call) {
  barrier_.NoteUnmarked(*call.stream);
  recording_.streams.unmarked().Add(*call.stream);
}

void MarkerPolicy::MarkLate(const OpenCall& call, const Context* crossed) {
  const bool crosses = crossed != nullptr;
  const bool waits = MayWaitForOthers(call);
  if (crosses || waits || FreesMemory(call)) {
    const Awaited awaited = WaitsForContext(call) ? Awaited::kAll
                            : crosses             ? Awaited::kOrderedWithLegacy
                                                  : Awaited::kNone;
    // With an interval nearly every free would have to stand by.
    MarkOtherStreams(call, awaited, waits ? !call.api->traits().sync : !sparse_ && FreesMemory(call), crossed);
  }
  if (call.stream != nullptr) MarkOwnStream(call);
}

void MarkerPolicy::MarkOwnStream(const OpenCall& call) {
  if (NeedsOwnStream(call) && LacksMarker(*call.stream) && !IsOvertaken(*call.stream, nullptr))
    MarkLastWork(call, *call.stream, WaitsForOwnStream(call));
}

bool MarkerPolicy::IsOvertaken(const Stream& stream, const Context* crossed) const {
  return IsLate(stream) && LegacyBarrier::IsOvertaken(stream, crossed);
}

void MarkerPolicy::LetPass(const Stream& stream, uint64_t deadline) const {
  while (!recording_.markers.HasPassed(stream) && protocol::ClockNs() < deadline) _mm_pause();
}

// The driver learns of a marker's end a moment after its write. Asking does nothing that the program's query would not.
void MarkerPolicy::BeforeQuery(const OpenCall& call) const {
  const uint64_t deadline = call.stream != nullptr ? call.stream->passes_by_ns.load() : 0;
  if (deadline == 0) return;
  LetPass(*call.stream, deadline);
  const OwnCalls own;
  while (protocol::ClockNs() < deadline && !recording_.streams.AnyCapture() &&
         driver.stream_query(call.stream->handle) == CUDA_ERROR_NOT_READY) {
  }
}

void MarkerPolicy::MarkOtherStreams(const OpenCall& call, Awaited awaited, bool let_pass, const Context* crossed) {
  uint64_t deadline = 0;
  recording_.streams.unmarked().Visit([&](Stream& stream) {
    if (!IsLate(stream)) return true;
    const Context* context = stream.context;
    const StreamKind kind = stream.kind;
    if (kind == StreamKind::kPerThread && stream.thread != thread_) {
      stream.always_marked = true;  // no other thread can name it
      return false;
    }
    // A default stream can only be named in its own context.
    const bool reachable = kind == StreamKind::kLegacy || kind == StreamKind::kPerThread
                               ? context == call.context && !call.names_context
                               : context == call.context || context->primary == call.context;
    // A free in stream order comes after that stream's work.
    const bool ordered = &stream == call.stream && FreesMemory(call) && kind == StreamKind::kNonBlocking;
    if (!reachable || ordered || recording_.streams.AnyCapture()) return false;
    if (IsOvertaken(stream, crossed)) return true;
    const bool with_legacy = awaited == Awaited::kOrderedWithLegacy && kind != StreamKind::kNonBlocking;
    if (LacksMarker(stream)) MarkLastWork(call, stream, awaited == Awaited::kAll || with_legacy);
    if (LacksMarker(stream)) return !CanMark(stream);
    if (!let_pass) return true;
    if (deadline == 0) deadline = protocol::ClockNs() + kTimeToPassNs;
    LetPass(stream, deadline);
    return true;
  });
}

void MarkerPolicy::MarkLastWork(const OpenCall& call, Stream& stream, bool awaited) {
  // A marker must not come between a kernel and the dependent launch for whose sake it was put off.
  if (&stream == call.stream && call.arguments.programmatic) return;
  if (stream.trigger_thread != 0 && !OutlastsTrigger(call, stream, awaited))
    return recording_.definitions.NoteLimit(wire::Limit::kTriggers);
  if (!CanMark(stream) || !(awaited || MayBlock(stream))) return;
  stream.turnstile.Enter();
  if (const uint64_t value = stream.turnstile.LeaveUnlessAlone()) Mark(stream, value, true);
}

void MarkerPolicy::BeforeDestruction(const OpenCall& call) {
  Stream* const stream = call.stream;
  if (stream == nullptr || stream->last_marker >= stream->marked || !CanMark(*stream)) return;
  if (recording_.markers.DoneNow(*stream) < stream->marked) MarkLastWork(call, *stream, true);
}

[[gnu::hot]] MarkerPolicy::Choice MarkerPolicy::Choose(const OpenCall& call, bool succeeded) {
  Stream& stream = *call.stream;
  const protocol::OpTraits& traits = call.api->traits();
  if (!succeeded) [[unlikely]] {
    if (Settled(stream) + 1 == call.ticket) stream.refused = call.ticket;
    stream.turnstile.Leave();
    return {};
  }
  const bool triggers = Triggers(call);
  stream.may_wait.store(traits.runs_code || traits.holds_stream, std::memory_order_relaxed);
  stream.trigger_thread.store(triggers ? thread_ : 0, std::memory_order_relaxed);
  if (call.may_use_word && !call.loaded_module && CanMark(stream)) [[likely]] {
    const Cover cover = recording_.markers.CoverByWord(stream, call.ticket, call.word_before, !triggers);
    if (cover == Cover::kWord) [[likely]]
      return {.by_word = true};
    // Should another thread have entered meanwhile, the marker's record says so.
    if (cover == Cover::kWordAndMarker && !CrowdOut(call)) return {.marker = call.ticket};
    if (cover == Cover::kWordAndMarker ||
        (cover == Cover::kNoWord && call.api->op == Op::kMemset && memsets_.Open(call))) {
      stream.turnstile.Leave();
      return {};
    }
  }
  if (WantsMarker(call) && !CrowdOut(call)) {
    if (const uint64_t value = stream.turnstile.LeaveUnlessAlone()) return {.marker = value};
  } else {
    stream.turnstile.Leave();
  }
  if ((sparse_ || triggers) && stream.kind != StreamKind::kCapture && CanMark(stream)) List(call);
  return {};
}

void MarkerPolicy::MarkBehind(const OpenCall& call, uint64_t value) {
  Stream& stream = *call.stream;
  const bool blocked =
      recording_.launches_block.load(std::memory_order_relaxed) || (!call.api->takes_stream && MovesPinned(call));
  // Only after a call that has waited itself, since asking tells the driver that the work has ended.
  if (blocked && !recording_.streams.AnyCapture() && recording_.markers.PassIfIdle(stream, value))
    return NoteMarker(stream, value, false);
  Mark(stream, value, blocked || MayBeSynchronous(call));
}

void MarkerPolicy::Mark(Stream& stream, uint64_t value, bool may_have_finished) {
  NoteMarker(stream, recording_.markers.Issue(stream, value) ? value : 0, may_have_finished);
}

void MarkerPolicy::NoteMarker(Stream& stream, uint64_t value, bool may_have_finished) {
  const uint64_t now = protocol::ClockNs();
  stream.passes_by_ns.store(may_have_finished ? now + kTimeToPassNs : 0, std::memory_order_relaxed);
  const uint64_t tickets = stream.turnstile.Tickets();
  stream.deferred.store(false, std::memory_order_relaxed);
  stream.crowded_out.store(false, std::memory_order_relaxed);
  stream.trigger_thread.store(0, std::memory_order_relaxed);
  // Written before the stream is left, so that the trace has a stream's markers in the order of their values.
  lane_.WriteTimed(wire::Record::kMarker, now, 0, [&](Encoder& out) {
    out.Number(wire::Marker::kStream, stream.id.load(std::memory_order_relaxed));
    out.Number(wire::Marker::kValue, value);
    if (tickets > value) out.Number(wire::Marker::kOverlap, tickets);
  });
  stream.turnstile.Leave();
}

}  // namespace culprit::shim
