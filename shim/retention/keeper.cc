#include "shim/retention/keeper.h"

#include "shim/process/tracer.h"
#include "shim/protocol/errors.h"

namespace culprit::shim {
namespace {

uint64_t CaptureOf(const Stream* stream) { return stream != nullptr ? stream->capture : 0; }

}  // namespace

void Keeper::Begin(const Api& api, const Arguments& arguments, const Stream* stream) {
  if (tracer_.settings.max_size == 0) return;
  taken_.clear();
  call_ = nullptr;
  capture_ = CaptureOf(stream);
  if (api.op == Op::kRelease && capture_ == 0) tracer_.ledger.Take(api, arguments, taken_);
  // A wait for an event is how a stream joins a capture.
  if (Ledger::Wants(api) || (capture_ != 0 && api.op != Op::kOther) ||
      (api.op == Op::kWaitEvent && tracer_.streams.AnyCapture())) {
    call_ = std::make_shared<KeptCall>();
  }
  lane_.CopyTo(call_ != nullptr ? &call_->tape : nullptr);
}

void Keeper::End(const Api& api, const Arguments& arguments, const Stream* stream, uint32_t result, uint32_t context,
                 uint32_t destroyed_context) {
  if (result != 0 && result != protocol::kUnloading && !taken_.empty()) tracer_.ledger.Restore(taken_);
  if (call_ != nullptr) {
    lane_.CopyTo(nullptr);
    call_->tid = lane_.tid();
    call_->context = context;
    const uint64_t capture = capture_ != 0 ? capture_ : CaptureOf(stream);
    if (destroyed_context != 0) {
      tracer_.ledger.AddReset(destroyed_context, call_);
    } else if (result == 0) {
      tracer_.ledger.Add(api, arguments, capture, taken_, std::move(call_));
    } else if (api.op == Op::kEndCapture) {
      tracer_.ledger.AbandonCapture(capture);
    }
    call_ = nullptr;
  }
  taken_.clear();
}

}  // namespace culprit::shim
