// Gives work its ticket, and decides which work is followed by a progress marker.
//
// With an interval above one, most work has none. It then gets one late, before a call whose judgement needs it: one
// that can block, one that frees memory without waiting, and one that puts something else behind it in its stream. A
// late marker must order nothing anew, so none is ever left for later across a change between the legacy stream and the
// streams that it orders.
#pragma once

#include <cstdint>

#include "shim/record/open_call.h"
#include "shim/record/recording.h"

namespace culprit::shim {

class MarkerPolicy {
 public:
  MarkerPolicy(Recording& recording, Lane& lane, uint32_t thread)
      : recording_(recording), lane_(lane), thread_(thread), sparse_(recording.settings.marker_interval > 1) {}

  // Before the capture counts as open: from then on a marker might be captured, or break the capture.
  void BeforeCapture(const OpenCall& call) {
    if (sparse_) MarkOtherStreams(call, false);
  }

  // Adds the markers that earlier work still lacks, if this call needs them.
  void CatchUp(const OpenCall& call) {
    if (sparse_ || (call.stream != nullptr && call.stream->deferred)) [[unlikely]]
      MarkLate(call);
  }

  static void TakeTicket(OpenCall& call) {
    if (call.stream != nullptr && call.api->traits().work) call.ticket = call.stream->turnstile.TakeTicket();
  }

  // For a call with a ticket. Returns the value with which Mark must follow, or zero.
  uint64_t Choose(const OpenCall& call, bool succeeded);
  void Mark(Stream& stream, uint64_t value);

 private:
  [[nodiscard]] bool CanMark(const Stream& stream) const;
  [[nodiscard]] bool WantsMarker(const OpenCall& call) const;
  [[nodiscard]] bool NeedsOwnStream(const OpenCall& call) const;
  void MarkLate(const OpenCall& call);
  void MarkOtherStreams(const OpenCall& call, bool let_pass);
  void MarkLastWork(const OpenCall& call, Stream& stream);

  Recording& recording_;
  Lane& lane_;
  const uint32_t thread_;
  const bool sparse_;
};

}  // namespace culprit::shim
