#include "shim/record/wait_watch.h"

#include <algorithm>

namespace culprit::shim {

using wire::StreamKind;

void WaitWatch::Settle(OpenCall& call, const Sample& before) const {
  constexpr uint64_t kCertainWaitNs = 1'000'000;
  constexpr uint64_t kPossibleWaitNs = 100'000;
  const Api& api = *call.api;
  const bool blocking_copy =
      api.op == Op::kCopy && !api.takes_stream && call.stream != nullptr && call.stream->kind == StreamKind::kLegacy;
  if (api.traits().sync || (api.waits == Waits::kStream && !blocking_copy)) return;
  const bool certain = blocking_copy ? call.arguments.direction != Direction::kUnknown
                                     : api.op == Op::kRelease && !recording_.uses_pools.load(std::memory_order_relaxed);
  const uint64_t deadline = call.entered_ns + (certain ? kCertainWaitNs : kPossibleWaitNs);
  bool watched = false;
  for (const Sample::Entry& busy : before.Busy()) {
    if (busy.stream->context != call.context) continue;
    if (blocking_copy && (busy.stream == call.stream || busy.stream->kind == StreamKind::kNonBlocking)) continue;
    watched = true;
    while (busy.stream->id == busy.id && recording_.markers.DoneNow(*busy.stream) < busy.marked) {
      if (protocol::ClockNs() > deadline) return;
      _mm_pause();
    }
  }
  if (watched) call.settled_ns = std::max<uint64_t>(protocol::ClockNs() - call.entered_ns, 1);
}

}  // namespace culprit::shim
