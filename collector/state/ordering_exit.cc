// What a call's success orders, and what it tells the host.
#include <set>

#include "collector/state/ordering.h"
#include "collector/state/pieces.h"
#include "collector/state/progress.h"

namespace culprit {
namespace {

bool IsCapture(const Stream* stream) { return stream != nullptr && stream->kind == pb::STREAM_KIND_CAPTURE; }

}  // namespace

void Ordering::PassBarrier(const Call& call, const Obstacles& found, Stream& stream) {
  if (found.barrier.empty() || call.IsSync()) return;
  // These may be no action in the stream at all, for which alone the legacy stream's rules are promised.
  const bool idle_wait = call.op() == pb::OP_WAIT_EVENT && events_.TargetOf(call.fields.handle(), call).never_recorded;
  const bool doubtful = !call.traits().in_stream || idle_wait || (call.traits().transfer && !call.fields.has_bytes());
  streams_.Join(stream, doubtful ? found.barrier.Weakened() : found.barrier);
  // A call on the legacy stream was still open, so what that one waits for is not known yet.
  if (found.barrier.own.maybe > found.barrier.own.sure) streams_.WaitForUnseen(stream, nullptr);
}

void Ordering::Record(const Call& call, const Obstacles& found, Stream* stream) {
  if (stream == nullptr) {
    // Without a stream of its own it is the whole context's; a handle that the shim did not know tells nothing.
    const bool whole_context = !call.api->asynchronous();
    return events_.Record(call.fields.handle(), call, {whole_context ? found.target : Position{}, !whole_context});
  }
  if (IsCapture(stream) && call.fields.external()) return;  // each replay records it
  // Other threads' work may have entered the stream, or not yet, when the event did.
  Position position = stream->End();
  position.own.sure = found.own_order.own.sure;
  position.own.marked = found.own_order.own.marked;
  const uint64_t capture = IsCapture(stream) ? definitions_.Stream(stream->id).capture : 0;
  events_.Record(call.fields.handle(), call, {.position = std::move(position), .capture = capture});
}

void Ordering::WaitForEvent(const Call& call, Stream* stream) {
  const EventTarget event = events_.TargetOf(call.fields.handle(), call);
  if (IsCapture(stream)) {
    const bool inside = !call.fields.external() && event.capture == definitions_.Stream(stream->id).capture;
    if (inside) streams_.Join(*stream, event.position);
    if (!inside) graphs_.NoteCapturedWait(call);
    return;
  }
  // An event that was last recorded in a capture has been recorded since by a replay, if it may be waited for at all.
  const bool unseen = event.unseen || event.capture != 0;
  if (stream == nullptr) {  // the whole context waits
    streams_.Learn(event.capture == 0 ? event.position : Position{}, Knowledge::kPossible);
    if (unseen) streams_.LearnOfAll(Knowledge::kPossible);
    return;
  }
  if (event.never_recorded) stream->idle_wait = call;
  if (event.capture == 0) streams_.Join(*stream, event.position);
  if (unseen) streams_.WaitForUnseen(*stream, &call);
}

// Which of the graph's nodes come before or after its events is not followed, so all of that order is weakened.
void Ordering::Replay(const Call& call, Stream& stream) {
  Graphs::Executable* executable = graphs_.FindExecutable(call.fields.handle());
  if (executable == nullptr) return RunUnknown(call, &stream);
  const Graph& graph = *executable->graph;
  for (const auto& part : graph.parts) {
    const bool may_overlap = part->last_executable != executable->made && part->last_stream != stream.id &&
                             !GpuProgress(streams_).HasFinished({part->last_stream, part->last_ticket});
    part->markers_garbled = part->markers_garbled || may_overlap;
    part->last_executable = executable->made;
    part->last_stream = stream.id;
    part->last_ticket = call.fields.ticket();
  }

  streams_.Join(stream, executable->last_replay);
  const GraphEffects& effects = graph.effects;
  bool unseen = effects.waits_unseen;
  for (const uint64_t handle : effects.awaited_events) {
    const EventTarget event = events_.TargetOf(handle, call);
    if (event.capture == 0) streams_.Join(stream, event.position.Weakened());
    unseen = unseen || event.unseen || event.capture != 0;
  }
  if (unseen) streams_.WaitForUnseen(stream, nullptr);
  if (effects.records_unseen) events_.NoteUnseenRecords(call);
  for (const uint64_t handle : effects.recorded_events) {
    events_.Record(handle, call, {stream.End().Weakened(), graph.edited});
  }
  if (effects.signals) streams_.Learn(stream.End(), Knowledge::kPossible);
  // The marker behind this replay is still to come, and rightly so: the next replay does not wait for it.
  executable->last_replay = stream.End();
}

void Ordering::FinishTransfer(const Call& call, const Obstacles& found, Blocking blocking) {
  if (blocking != Blocking::kBlockingCopy && blocking != Blocking::kPageable) return;
  // An upload has only left the host's buffer, but programs everywhere take a blocking one for finished.
  const bool download = DirectionOf(call, memory_) == pb::DIRECTION_DEVICE_TO_HOST;
  Position position = found.target;
  if (download || blocking == Blocking::kBlockingCopy) position.own.maybe = call.fields.ticket();
  // Only a download without a stream is promised to have arrived. One with a stream "might be synchronous".
  const Object* destination = memory_.At(call.fields.handle());
  const bool arrived = download && blocking == Blocking::kBlockingCopy && call.fields.bytes() != 0 &&
                       (destination == nullptr || destination->IsHostMemory());
  if (arrived && position.own.sure + 1 == call.fields.ticket()) ++position.own.sure;
  streams_.Learn(position, arrived ? Knowledge::kProof : Knowledge::kPossible);
}

// A peer copy without a stream comes after all earlier work on the current device and on both of its own, and before
// all later work there.
void Ordering::SerializePeers(const Call& call) {
  const auto device_of = [&](uint32_t context) { return definitions_.Context(context).device().ordinal(); };
  std::set<uint32_t> devices(call.fields.peer_devices().begin(), call.fields.peer_devices().end());
  for (const uint32_t context : call.fields.peer_contexts()) devices.insert(device_of(context));
  const bool named = !devices.empty();
  ForEachExtent(call.fields, [&](const Extent& extent) {
    const Object* memory = memory_.At(extent.address);
    if (memory != nullptr && !memory->IsHostMemory()) devices.insert(device_of(memory->context));
  });
  if (!named && devices.size() < 2) return;
  devices.insert(device_of(ContextOf(call)));
  for (const auto& [context, end] : streams_.ends().OfEveryContext()) {
    if (devices.contains(device_of(context))) streams_.Learn(end, Knowledge::kPossible);
  }
}

void Ordering::RunUnknown(const Call& call, Stream* stream) {
  events_.NoteUnseenRecords(call);
  if (stream == nullptr) return streams_.LearnOfAll(Knowledge::kPossible);
  streams_.WaitForUnseen(*stream, nullptr);
  streams_.Learn(stream->End(), Knowledge::kPossible);
}

void Ordering::Exit(const Call& call, const Obstacles& found, Blocking blocking) {
  const pb::Op op = call.op();
  if (op == pb::OP_RECORD_EVENT) events_.EndRecord(call.fields.handle());
  if (!call.Succeeded()) return;
  if (op == pb::OP_CREATE && call.api->resource() == pb::RESOURCE_EVENT) events_.Create(call);
  Stream* stream = streams_.Find(found.stream) != nullptr ? &streams_.Get(found.stream) : nullptr;
  if (stream != nullptr) PassBarrier(call, found, *stream);
  if (IsCapture(stream)) graphs_.NoteCaptured(call);
  if (op == pb::OP_RECORD_EVENT) return Record(call, found, stream);
  if (op == pb::OP_WAIT_EVENT) return WaitForEvent(call, stream);
  if (op == pb::OP_LAUNCH && stream != nullptr) {
    // A launch attribute's event may fire before the kernel has ended.
    for (const uint64_t event : {call.fields.handle(), call.fields.source()}) {
      const uint64_t capture = IsCapture(stream) && event != 0 ? definitions_.Stream(stream->id).capture : 0;
      if (event != 0) events_.Record(event, call, {.position = stream->End().Weakened(), .capture = capture});
    }
  }
  if (IsCapture(stream)) return;

  if (call.traits().sync || call.traits().query) {
    // That a sync of one stream also waits for the legacy stream's barrier is not promised; the markers tell.
    streams_.Learn(found.barrier, Knowledge::kPossible);
    streams_.Learn(stream != nullptr ? found.own_order : found.target, Knowledge::kProof);
    if (!found.target_is_certain) streams_.LearnOfAll(Knowledge::kPossible);
  } else if (op == pb::OP_UNKNOWN) {
    RunUnknown(call, stream);
  } else if (blocking == Blocking::kFree) {
    streams_.Learn(found.target, Knowledge::kSideEffect);
  }
  if (stream == nullptr) return;
  if (op == pb::OP_GRAPH_LAUNCH && !call.IsEmptyWork()) Replay(call, *stream);
  if (call.traits().transfer) FinishTransfer(call, found, blocking);
  if (op == pb::OP_COPY && !call.api->asynchronous() && !call.IsEmptyWork()) SerializePeers(call);
  if (op == pb::OP_SIGNAL || op == pb::OP_HOST_FUNCTION || call.fields.signals())
    streams_.Learn(stream->End(), Knowledge::kPossible);
  // The first release gave these two no ticket.
  const bool unmarked_hold = call.fields.ticket() == 0 && (op == pb::OP_WAIT_SIGNAL || op == pb::OP_HOST_FUNCTION);
  if (op == pb::OP_WAIT_SIGNAL || unmarked_hold) streams_.WaitForUnseen(*stream, unmarked_hold ? &call : nullptr);
}

}  // namespace culprit
