#include "shim/record/marker_policy.h"

namespace culprit::shim {

bool MarkerPolicy::CanMark(const Stream& stream) const {
  const Context* context = stream.context.load(std::memory_order_relaxed);
  return context != nullptr && !context->refuses_markers && settings_.MarkerInterval(stream.kind) != 0;
}

bool MarkerPolicy::WantsMarker(const OpenCall& call) const {
  Stream& stream = *call.stream;
  if (!CanMark(stream)) return false;
  if (call.kernel != nullptr && call.kernel->triggers_dependents) {
    stream.deferred = true;
    return false;
  }
  const Api& api = *call.api;
  // A blocking download has finished when it returns.
  if (api.op == Op::kCopy && !api.takes_stream && call.arguments.direction == Direction::kDeviceToHost) return false;
  return api.traits().always_marked || call.ticket - stream.marked >= settings_.MarkerInterval(stream.kind);
}

void MarkerPolicy::CatchUp(const OpenCall& call) {
  const Api& api = *call.api;
  Stream& stream = *call.stream;
  const bool behind = stream.deferred ? api.traits().work || api.op == Op::kRecordEvent
                                      : api.op == Op::kCopy && call.can_block && settings_.marker_interval > 1 &&
                                            stream.turnstile.Tickets() > stream.marked;
  // A marker that was put off must still not come before the dependent launch for whose sake it was.
  if (!behind || call.arguments.programmatic || !CanMark(stream)) [[likely]]
    return;
  stream.turnstile.Enter();
  if (const uint64_t value = stream.turnstile.LeaveUnlessAlone()) Mark(stream, value);
}

uint64_t MarkerPolicy::Choose(const OpenCall& call, bool succeeded) {
  if (succeeded && WantsMarker(call)) return call.stream->turnstile.LeaveUnlessAlone();
  call.stream->turnstile.Leave();
  return 0;
}

void MarkerPolicy::Mark(Stream& stream, uint64_t value) {
  const bool issued = markers_.Issue(stream, value);
  const uint64_t tickets = stream.turnstile.Tickets();
  stream.deferred.store(false, std::memory_order_relaxed);
  // Written before the stream is left, so that the trace has a stream's markers in the order of their values.
  lane_.WriteTimed(wire::Record::kMarker, protocol::ClockNs(), 0, [&](Encoder& out) {
    out.Number(wire::Marker::kStream, stream.id.load(std::memory_order_relaxed));
    if (issued) out.Number(wire::Marker::kValue, value);
    if (tickets > value) out.Number(wire::Marker::kOverlap, tickets);
  });
  stream.turnstile.Leave();
}

}  // namespace culprit::shim
