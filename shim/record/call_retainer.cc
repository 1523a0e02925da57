#include "shim/record/call_retainer.h"

#include "shim/protocol/errors.h"

namespace culprit::shim {

void CallRetainer::StartCopy(const OpenCall& call) {
  if (recording_.settings.max_size == 0) return;
  const Api& api = *call.api;
  taken_.clear();
  copy_ = nullptr;
  capture_ = call.CaptureId();
  if (api.op == Op::kRelease && capture_ == 0 && call.arguments.handle != 0)
    recording_.retained.Take(api, call.arguments, taken_);
  // A wait for an event is how a stream joins a capture.
  if (RetainedCalls::Wants(api) || (capture_ != 0 && api.op != Op::kOther) ||
      (api.op == Op::kWaitEvent && recording_.streams.AnyCapture())) {
    copy_ = std::make_shared<KeptCall>();
  }
  lane_.CopyTo(copy_ != nullptr ? &copy_->tape : nullptr);
}

void CallRetainer::HandOver(const OpenCall& call, uint32_t result) {
  RetainedCalls& retained = recording_.retained;
  if (result != 0 && result != protocol::kUnloading && !taken_.empty()) retained.Restore(taken_);
  if (copy_ != nullptr) {
    lane_.CopyTo(nullptr);
    copy_->tid = lane_.tid();
    copy_->context = call.ContextId();
    const uint64_t capture = capture_ != 0 ? capture_ : call.CaptureId();
    const uint64_t graph = call.stream != nullptr ? call.stream->graph : 0;
    if (call.destroyed_context != 0) {
      retained.AddReset(call.destroyed_context, copy_);
    } else if (result == 0) {
      const uint32_t kernel = call.kernel != nullptr ? call.kernel->id : 0;
      retained.Add({*call.api, call.arguments, capture, graph, kernel, taken_}, std::move(copy_));
    } else if (call.api->op == Op::kEndCapture) {
      retained.AbandonCapture(capture, call.arguments.implicit ? 0 : graph);
    }
    copy_ = nullptr;
  }
  taken_.clear();
}

}  // namespace culprit::shim
