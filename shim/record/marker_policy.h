// Gives work its ticket, and decides which work is followed by a progress marker.
#pragma once

#include <cstdint>

#include "shim/progress/markers.h"
#include "shim/record/open_call.h"
#include "shim/settings/settings.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

class MarkerPolicy {
 public:
  MarkerPolicy(const Settings& settings, Markers& markers, Lane& lane)
      : settings_(settings), markers_(markers), lane_(lane) {}

  // For a call with a stream: adds the marker that earlier work still lacks, if this call needs it.
  void CatchUp(const OpenCall& call);

  static void TakeTicket(OpenCall& call) {
    if (call.api->traits().work) call.ticket = call.stream->turnstile.TakeTicket();
  }

  // For a call with a ticket. Returns the value with which Mark must follow, or zero.
  uint64_t Choose(const OpenCall& call, bool succeeded);
  void Mark(Stream& stream, uint64_t value);

 private:
  [[nodiscard]] bool CanMark(const Stream& stream) const;
  [[nodiscard]] bool WantsMarker(const OpenCall& call) const;

  const Settings& settings_;
  Markers& markers_;
  Lane& lane_;
};

}  // namespace culprit::shim
