#include "collector/evidence/waiters.h"

#include <algorithm>

namespace culprit {
namespace {

// Loading code may compile it, pinning and mapping take time by the byte, and a context takes seconds to make or end.
bool MayTakeLong(const Call& call) {
  const pb::Op op = call.op();
  return call.api->waits() == pb::WAITS_FIRST_USE || call.traits().transfer || call.traits().on_graph ||
         op == pb::OP_CREATE || op == pb::OP_RELEASE || op == pb::OP_RESET || op == pb::OP_UNKNOWN ||
         op == pb::OP_OTHER;
}

// The calls that have not returned although the GPU has nothing left to do.
std::vector<Waiter> StuckInDriver(const State& state, const GpuProgress& progress,
                                  const std::vector<const Call*>& open_calls, const pb::Watch& watch) {
  if (!watch.has_awake_since_ns()) return {};
  uint64_t since = watch.awake_since_ns();
  for (const auto& [id, stream] : state.streams().active()) {
    if (progress.StageOf(stream->End(), *stream) != Stage::kFinished) return {};
  }
  for (const uint64_t moved : watch.since_ns()) since = std::max(since, moved);
  // One such call holds the driver's locks, for which the others then wait.
  const bool slow = std::ranges::any_of(open_calls, [](const Call* call) { return MayTakeLong(*call); });
  std::vector<Waiter> waiters;
  for (const Call* call : open_calls) {
    const uint64_t start = std::max(since, call->entered);
    if (watch.time_ns() > start)
      waiters.push_back({call, watch.time_ns() - start, {}, slow ? kPatienceForSlowCalls : 1});
  }
  return waiters;
}

}  // namespace

std::vector<Waiter> FindWaiters(const State& state, const std::vector<const Call*>& open_calls,
                                const pb::Watch& watch) {
  std::vector<const Call*> calls;
  for (const Call* call : open_calls) {
    if (call->fields.has_before() || call->IsSync() || call->IsWork()) calls.push_back(call);
  }
  if (watch.time_ns() != 0) std::ranges::copy(state.polls().At(watch.time_ns()), std::back_inserter(calls));
  if (calls.empty() && open_calls.empty()) return {};

  GpuProgress progress = state.progress();
  progress.AddWatch(watch);
  std::vector<Waiter> waiters;
  for (const Call* call : calls) {
    const Position target = state.TargetOf(*call);
    Waiter waiter{call, 0, {}};
    uint64_t since = call->entered;
    for (const auto& [id, stream] : state.streams().active()) {
      const Stage stage = progress.StageOf(target, *stream);
      // Where nothing shows whether the work has finished, only a sync that has not returned tells.
      if (stage == Stage::kFinished || (stage == Stage::kUnknown && !call->IsSync())) continue;
      waiter.streams.push_back(stream);
      since = std::max(since, progress.StillSince(*stream, *call));
    }
    waiter.stuck_ns = watch.time_ns() > since ? watch.time_ns() - since : 0;
    if (!waiter.streams.empty()) waiters.push_back(std::move(waiter));
  }
  if (waiters.empty()) waiters = StuckInDriver(state, progress, open_calls, watch);
  // A call that blocks says more than a watchdog that polls.
  std::ranges::stable_sort(waiters, std::greater(), [](const Waiter& w) {
    return std::pair(w.call->fields.result() == 0 && w.stuck_ns != 0, w.stuck_ns);
  });
  return waiters;
}

}  // namespace culprit
