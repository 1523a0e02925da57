#include "collector/evidence/waiters.h"

#include <algorithm>

namespace culprit {

std::vector<Waiter> FindWaiters(const State& state, const std::vector<const Call*>& open_calls,
                                const pb::Watch& watch) {
  std::vector<const Call*> calls;
  for (const Call* call : open_calls) {
    if (call->fields.has_before() || call->IsSync() || call->IsWork()) calls.push_back(call);
  }
  if (watch.time_ns() != 0) std::ranges::copy(state.polls().At(watch.time_ns()), std::back_inserter(calls));

  GpuProgress progress = state.progress();
  progress.AddWatch(watch);
  std::vector<Waiter> waiters;
  for (const Call* call : calls) {
    const Position target = state.TargetOf(*call);
    Waiter waiter{call, 0, {}};
    uint64_t since = call->entered;
    for (const Stream* stream : state.streams().active()) {
      const Stage stage = progress.StageOf(target, *stream);
      // Where nothing shows whether the work has finished, only a sync that has not returned tells.
      if (stage == Stage::kFinished || (stage == Stage::kUnknown && !call->IsSync())) continue;
      waiter.streams.push_back(stream);
      since = std::max(since, progress.StillSince(*stream, *call));
    }
    waiter.stuck_ns = watch.time_ns() > since ? watch.time_ns() - since : 0;
    if (!waiter.streams.empty()) waiters.push_back(std::move(waiter));
  }
  // A call that blocks says more than a watchdog that polls.
  std::ranges::stable_sort(waiters, std::greater(), [](const Waiter& w) {
    return std::pair(w.call->fields.result() == 0 && w.stuck_ns != 0, w.stuck_ns);
  });
  return waiters;
}

}  // namespace culprit
