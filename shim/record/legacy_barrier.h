// Counts how often a context's calls change sides between the legacy stream and the streams that it orders.
//
// A marker waits for all earlier work of the other side. One that is added late, after such a crossing, would make its
// stream wait for work that came after its own.
#pragma once

#include <cstdint>

#include "shim/record/open_call.h"

namespace culprit::shim {

class LegacyBarrier {
 public:
  // Returns the context whose barrier the call crosses, if it does.
  const Context* Enter(const OpenCall& call) {
    count_ = 0;
    const wire::StreamKind kind = KindOf(call);
    if (kind == wire::StreamKind::kNonBlocking || kind == wire::StreamKind::kCapture) return nullptr;
    Context* const context = call.stream != nullptr ? call.stream->context.load() : call.context;
    had_no_context_ = context == nullptr;
    if (had_no_context_) [[unlikely]]
      return nullptr;
    const bool legacy = kind == wire::StreamKind::kLegacy;
    for (count_ = context->crossings; (count_ % 2 == 0) != legacy;) {
      if (!context->crossings.compare_exchange_weak(count_, count_ + 1)) continue;
      ++count_;
      return context;
    }
    return nullptr;
  }

  // A thread's first call gets its context only as it runs.
  void Exit(const OpenCall& call) {
    if (!had_no_context_) [[likely]]
      return;
    Enter(call);
    had_no_context_ = false;
  }

  // After Exit, for work that has no marker yet.
  void NoteUnmarked(Stream& stream) const { stream.crossings.store(count_, std::memory_order_relaxed); }

  // Whether a marker for that work would now wait for later work. A call that has only `crossed` has enqueued none yet.
  static bool IsOvertaken(const Stream& stream, const Context* crossed) {
    const Context* const context = stream.context;
    const uint64_t then = stream.crossings.load(std::memory_order_relaxed);
    return then != 0 && context->crossings > then + (context == crossed ? 1 : 0);
  }

 private:
  static wire::StreamKind KindOf(const OpenCall& call) {
    if (call.stream != nullptr) return call.stream->kind.load(std::memory_order_relaxed);
    if (!call.api->UsesStream()) return wire::StreamKind::kNonBlocking;
    // A default stream is not known until its first use has returned.
    const bool names_legacy = StreamHandle(*call.api, call.arguments.stream) == CU_STREAM_LEGACY;
    return names_legacy ? wire::StreamKind::kLegacy : wire::StreamKind::kBlocking;
  }

  uint64_t count_ = 0;  // that of the open call, or zero if it is on neither side
  bool had_no_context_ = false;
};

}  // namespace culprit::shim
