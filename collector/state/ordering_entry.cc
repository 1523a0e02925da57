// What a call finds in its way.
#include "collector/state/ordering.h"

namespace culprit {
namespace {

bool WaitsForContext(const Call& call) {
  return call.fields.has_before() &&
         (call.api->waits() == pb::WAITS_CONTEXT || call.api->waits() == pb::WAITS_FIRST_USE);
}

bool AwaitsEvent(const Call& call) { return call.traits().on_event && (call.traits().sync || call.traits().query); }

// A query takes no place in its stream, so not even one of the legacy stream orders anything.
bool MeetsBarrier(const Call& call) {
  if (call.traits().query || call.IsEmptyWork()) return false;
  return call.traits().in_stream || call.api->resource() == pb::RESOURCE_DEVICE_MEMORY;
}

Position Behind(const Position& end, const Position& barrier) {
  return barrier.empty() ? end : Position{end.own, end.others.Joined(barrier, end.own)};
}

}  // namespace

uint32_t Ordering::ContextOf(const Call& call) const {
  const Stream* stream = call.fields.stream() != 0 ? streams_.Find(call.fields.stream()) : nullptr;
  const uint32_t context = stream != nullptr ? stream->context : definitions_.Stream(call.fields.stream()).context;
  return context != 0 ? context : call.fields.context();
}

Position Ordering::TargetOf(const Call& call) const {
  if (AwaitsEvent(call)) return events_.TargetOf(call.fields.handle(), call).position;
  const Stream* stream = streams_.Find(call.fields.stream());
  if (stream != nullptr && !WaitsForContext(call)) {
    return Behind(stream->End(), MeetsBarrier(call) ? streams_.ends().LegacyBarrier(*stream) : Position{});
  }
  if (ContextOf(call) != 0) return streams_.ends().OfContext(ContextOf(call));
  Position all;
  for (const auto& [context, end] : streams_.ends().OfEveryContext()) all.others = all.others.Joined(end);
  return all;
}

void Ordering::EnterStream(const Call& call, Obstacles& found) {
  Stream& stream = streams_.Get(found.stream = call.fields.stream());
  if (stream.kind == pb::STREAM_KIND_CAPTURE) graphs_.JoinCapture(call);
  found.own_order = stream.End();
  found.barrier = MeetsBarrier(call) ? streams_.ends().LegacyBarrier(stream) : Position{};
  const Position start = Behind(found.own_order, found.barrier);
  if (!WaitsForContext(call) && !call.traits().runs_code) found.target = start;
  if (call.fields.ticket() == 0) return;

  const auto* replayed = call.op() == pb::OP_GRAPH_LAUNCH ? graphs_.FindExecutable(call.fields.handle()) : nullptr;
  Work* work =
      streams_.Enqueue(stream, call, replayed != nullptr ? start.others.Joined(replayed->last_replay) : start.others);
  if (work != nullptr && replayed != nullptr) work->graph = replayed->graph;
}

void Ordering::Enter(const Call& call, Obstacles& found) {
  found = {.context = ContextOf(call)};
  if (AwaitsEvent(call)) {
    const EventTarget event = events_.TargetOf(call.fields.handle(), call);
    if (event.capture == 0) found.target = event.position;
    found.target_is_certain = event.capture == 0 && !event.unseen;
  } else if (WaitsForContext(call) || (call.fields.stream() == 0 && call.op() == pb::OP_RECORD_EVENT)) {
    if (found.context != 0) found.target = streams_.ends().OfContext(found.context);
    if (found.context == 0) found.by_context = streams_.ends().OfEveryContext();
  }
  if (call.op() == pb::OP_RECORD_EVENT) events_.BeginRecord(call.fields.handle());
  if (call.op() == pb::OP_RELEASE && call.api->resource() == pb::RESOURCE_EVENT) events_.Release(call.fields.handle());
  if (call.fields.stream() != 0) EnterStream(call, found);
}

void Ordering::CatchUp(const Call& call, Obstacles& found) {
  const uint32_t context = ContextOf(call);
  if (!found.by_context.empty()) {
    found.target = found.by_context[context];
  } else if (WaitsForContext(call) && found.context != context) {
    found.target = {};
  }
  if (call.fields.stream() != found.stream && call.fields.stream() != 0) EnterStream(call, found);
}

}  // namespace culprit
