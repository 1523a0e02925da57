// Tells whether a call can make the host wait for the GPU, and gathers what shows whether it did.
#pragma once

#include <cstdint>

#include "shim/progress/markers.h"
#include "shim/protocol/errors.h"
#include "shim/record/open_call.h"
#include "shim/record/recording.h"

namespace culprit::shim {

class WaitWatch {
 public:
  explicit WaitWatch(Recording& recording) : recording_(recording) {}

  // Ask once for each call: a kernel is used for the first time only once.
  bool CanBlock(const OpenCall& call) {
    const Api& api = *call.api;
    if (api.waits == Waits::kFirstUse) [[likely]]
      return recording_.kernels.IsFirstUse(call.arguments.function, api.op == Op::kLaunch, call.ContextId());
    if (api.waits == Waits::kNever) return false;
    switch (api.traits().blocks) {
      case protocol::Blocks::kNever:
        return false;
      case protocol::Blocks::kUnlessNull:
        return call.arguments.handle != 0;
      case protocol::Blocks::kUnlessOnDevice:
        return call.arguments.direction != Direction::kDeviceToDevice;
      case protocol::Blocks::kUnlessAsynchronous:
        return !api.takes_stream;
      case protocol::Blocks::kByFunction:
        break;
    }
    return true;
  }

  // Each sample is good until the next, and null where the call needs none.
  const Sample* SampleBefore(const OpenCall& call) {
    if (call.can_block) [[unlikely]]
      return Take(Sample::Depth::kLook);
    return nullptr;
  }

  const Sample* SampleAfter(const OpenCall& call, uint32_t result, uint64_t now) {
    constexpr uint64_t kSlowCallNs = 500'000;
    constexpr uint64_t kTicketsBetweenSamples = 64;  // lets the collector forget finished work
    if (protocol::IsSticky(result)) [[unlikely]]
      return Take(Sample::Depth::kFault);
    const bool wanted = call.can_block || protocol::IsFailure(result) || now - call.entered_ns > kSlowCallNs ||
                        (call.api->op == Op::kRelease && call.api->resource != Resource::kEvent);
    if (wanted) [[unlikely]]
      return Take(Sample::Depth::kLook);
    if (call.ticket % kTicketsBetweenSamples == 0 && call.ticket != 0) [[unlikely]]
      return Take(Sample::Depth::kGlance);
    return nullptr;
  }

  // A free or a module load can take milliseconds of its own, which says nothing of how long it waited. So this
  // watches, briefly, the work that it is about to wait for anyway: if that ends soon, the wait is known to be short.
  void Settle(OpenCall& call, const Sample& before) const;

 private:
  const Sample* Take(Sample::Depth depth) {
    recording_.markers.Take(sample_, depth);
    return &sample_;
  }

  Recording& recording_;
  Sample sample_;
};

}  // namespace culprit::shim
