#include "shim/record/stream_identity.h"

namespace culprit::shim {

using wire::StreamKind;

StreamName StreamIdentity::NameOf(const Api& api, Context* context, uint64_t handle) const {
  return {StreamHandle(api, handle), context, thread_};
}

[[gnu::hot]] void StreamIdentity::Enter(OpenCall& call) {
  if (call.api->op == Op::kBeginCapture) [[unlikely]]
    streams_.CountCapture(1);
  Stream* const real = streams_.Find(NameOf(*call.api, call.context, call.arguments.stream));
  if (real == nullptr) [[unlikely]]
    return;
  call.stream = streams_.ThroughCapture(*real);
  if (call.api->op == Op::kEndCapture && call.stream != real) [[unlikely]]
    streams_.RewindCapture(*call.stream);
}

void StreamIdentity::Forget(OpenCall& call) {
  if (call.stream == nullptr) return;
  if (Stream* real = streams_.Find(NameOf(*call.api, call.context, call.arguments.stream))) streams_.Remove(*real);
  call.stream = nullptr;
}

void StreamIdentity::Exit(OpenCall& call, bool succeeded) {
  const Op op = call.api->op;
  if (call.api->Creates(Resource::kStream)) {
    if (!succeeded) return;
    const StreamName name = NameOf(*call.api, call.context, call.arguments.handle);
    if (Stream* stale = streams_.Find(name)) streams_.Remove(*stale);  // destroyed where we could not see it
    call.stream = streams_.Add(name, static_cast<unsigned>(call.arguments.value));
    return;
  }
  if (op == Op::kBeginCapture && !succeeded) streams_.CountCapture(-1);
  if (op == Op::kEndCapture) {
    if (call.stream == nullptr || call.stream->kind != StreamKind::kCapture) return;
    // The program need not ask for a graph that it already has.
    call.arguments.implicit = call.stream->adds_to_graph;
    if (call.stream->adds_to_graph) call.arguments.handle = call.stream->graph;
    if (streams_.ThroughCapture(*call.stream->capturing) != call.stream) streams_.EndCapture(call.stream->capture);
    return;
  }
  if (!succeeded || op == Op::kRelease) return;
  if (call.stream == nullptr) {
    call.stream = streams_.ThroughCapture(*streams_.Add(NameOf(*call.api, call.context, call.arguments.stream), 0));
  } else if (call.stream->kind != StreamKind::kCapture && (op == Op::kBeginCapture || op == Op::kWaitEvent)) {
    call.stream = streams_.ThroughCapture(*call.stream);
  }
  if (op == Op::kBeginCapture && call.arguments.handle != 0 && call.stream->kind == StreamKind::kCapture) {
    call.stream->adds_to_graph = true;
    call.stream->graph = call.arguments.handle;
  }
}

void StreamIdentity::Adopt(OpenCall& call, const Api& inner, uint64_t handle) {
  if (Stream* real = streams_.Find(NameOf(inner, call.context, handle))) call.stream = streams_.ThroughCapture(*real);
}

}  // namespace culprit::shim
