#include "shim/record/stream_identity.h"

namespace culprit::shim {

using wire::StreamKind;

StreamName StreamIdentity::NameOf(const OpenCall& call, uint64_t handle) const {
  auto* const default_stream = call.api->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  return {handle != 0 ? reinterpret_cast<CUstream>(handle) : default_stream, call.context, thread_};
}

void StreamIdentity::Enter(OpenCall& call) {
  if (call.api->op == Op::kBeginCapture) streams_.CountCapture(1);
  Stream* const real = streams_.Find(NameOf(call, call.arguments.stream));
  if (real == nullptr) return;
  call.stream = streams_.ThroughCapture(*real);
  if (call.api->op == Op::kEndCapture && call.stream != real) streams_.RewindCapture(*call.stream);
}

void StreamIdentity::Forget(OpenCall& call) {
  if (call.stream == nullptr) return;
  if (Stream* real = streams_.Find(NameOf(call, call.arguments.stream))) streams_.Remove(*real);
  call.stream = nullptr;
}

void StreamIdentity::Exit(OpenCall& call, bool succeeded) {
  const Op op = call.api->op;
  if (op == Op::kCreate && call.api->resource == Resource::kStream) {
    if (!succeeded) return;
    const StreamName name = NameOf(call, call.arguments.handle);
    if (Stream* stale = streams_.Find(name)) streams_.Remove(*stale);  // destroyed where we could not see it
    call.stream = streams_.Add(name, static_cast<unsigned>(call.arguments.value));
    return;
  }
  if (op == Op::kBeginCapture && !succeeded) streams_.CountCapture(-1);
  if (op == Op::kEndCapture) {
    if (call.stream == nullptr || call.stream->kind != StreamKind::kCapture) return;
    if (streams_.ThroughCapture(*call.stream->capturing) != call.stream) streams_.EndCapture(call.stream->capture);
    return;
  }
  if (!succeeded || op == Op::kRelease) return;
  if (call.stream == nullptr) {
    call.stream = streams_.ThroughCapture(*streams_.Add(NameOf(call, call.arguments.stream), 0));
  } else if (call.stream->kind != StreamKind::kCapture && (op == Op::kBeginCapture || op == Op::kWaitEvent)) {
    call.stream = streams_.ThroughCapture(*call.stream);
  }
}

}  // namespace culprit::shim
