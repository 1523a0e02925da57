#include "collector/checks/hang.h"

#include <algorithm>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

// A thread whose last question is older than this has stopped asking.
constexpr uint64_t kPollGapNs = 1'500'000'000;

int IndexOf(const google::protobuf::RepeatedField<uint32_t>& streams, uint32_t stream, int size) {
  const auto index = static_cast<int>(std::find(streams.begin(), streams.end(), stream) - streams.begin());
  return index < std::min(streams.size(), size) ? index : -1;
}

// Since when the stream is known to have stood at `done`.
uint64_t StandingSince(const Call& call, const pb::Watch& watch, uint32_t stream, uint64_t done) {
  const pb::Sample& before = call.fields.before();
  if (const int at = IndexOf(before.stream(), stream, before.done_size()); at >= 0 && before.done(at) == done)
    return call.entered;
  const int at = IndexOf(watch.stream(), stream, std::min(watch.since_ns_size(), watch.done_size()));
  return at >= 0 && watch.done(at) == done ? watch.since_ns(at) : watch.time_ns();
}

}  // namespace

void Hangs::OnExit(const Call& call) {
  const bool query = call.op() == pb::OP_QUERY_EVENT || call.op() == pb::OP_QUERY_STREAM;
  if (query && call.fields.result() == protocol::kNotReady) {
    const auto [entry, is_new] = polls_.try_emplace(call.thread);
    if (is_new || call.entered - entry->second.last > kPollGapNs) entry->second.first = call;
    entry->second.last = call.exited;
  } else if (!polls_.empty() && (query || call.IsWork() || call.IsSync())) {
    polls_.erase(call.thread);
  }
}

Progress Hangs::ProgressAt(const pb::Watch& watch) const {
  return [&streams = scene_.state.streams(), &watch](uint32_t id) {
    const int at = IndexOf(watch.stream(), id, watch.done_size());
    const Stream* stream = streams.Find(id);
    return std::max(stream != nullptr ? stream->done : UINT64_MAX, at >= 0 ? watch.done(at) : 0);
  };
}

std::vector<Hangs::Waiter> Hangs::FindWaiters(const std::vector<const Call*>& open_calls,
                                              const pb::Watch& watch) const {
  std::vector<const Call*> calls;
  for (const Call* call : open_calls) {
    if (call->fields.has_before() || call->IsSync() || call->IsWork()) calls.push_back(call);
  }
  for (const auto& [thread, poll] : polls_) {
    if (watch.time_ns() != 0 && poll.last + kPollGapNs > watch.time_ns()) calls.push_back(&poll.first);
  }

  const Progress progress = ProgressAt(watch);
  std::vector<Waiter> waiters;
  for (const Call* call : calls) {
    const Position target = scene_.state.TargetOf(*call);
    Waiter waiter{call, 0, {}};
    uint64_t since = call->entered;
    for (const Stream* stream : scene_.state.streams().active()) {
      const uint64_t done = progress(stream->id);
      const Reach reach = Lookup(target, stream->id);
      if (reach.sure <= done) continue;
      // Without a marker nothing shows whether the work has finished; then only a sync that has not returned tells.
      if (reach.marked <= done && !call->IsSync()) continue;
      waiter.streams.push_back(stream);
      since = std::max(since, StandingSince(*call, watch, stream->id, done));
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

uint64_t Hangs::StuckFor(const std::vector<const Call*>& open_calls, const pb::Watch& watch) const {
  uint64_t longest = 0;
  for (const Waiter& waiter : FindWaiters(open_calls, watch)) longest = std::max(longest, waiter.stuck_ns);
  return longest;
}

void Hangs::Conclude(const Outcome& outcome, Report& report) const {
  if (std::ranges::any_of(report.findings, [](const Finding& f) { return f.fatal && f.exact.has_value(); })) return;
  const pb::Watch& watch = outcome.notes.watch();
  const Progress progress = ProgressAt(watch);
  const uint64_t timeout = outcome.notes.hang_timeout_ns();
  const uint64_t patience = timeout != 0 ? std::min(timeout, scene_.options.hang_ns) : scene_.options.hang_ns;
  std::vector<Waiter> waiters = FindWaiters(outcome.open_calls, watch);
  if (waiters.empty() || (outcome.ending == Ending::kExited && timeout == 0)) return;
  for (const Stream* stream : scene_.state.streams().active()) {
    const Frontier frontier = FindFrontier(*stream, progress, UINT64_MAX);
    if (!frontier.running.empty() || frontier.not_started != 0)
      report.processes.front().busy_streams.push_back(Status(scene_, frontier));
  }

  const bool timed = watch.time_ns() != 0;
  if (timed) std::erase_if(waiters, [&](const Waiter& waiter) { return waiter.stuck_ns < patience; });
  if (waiters.empty() || (!timed && outcome.ending == Ending::kRunning)) return;
  const Waiter& waiter = waiters.front();
  Progress in_graphs;
  if (timed) {
    in_graphs = [&](uint32_t id) {
      const int at = IndexOf(watch.stream(), id, watch.done_size());
      return at >= 0 ? watch.done(at) : 0;
    };
  }
  LineUp line_up;
  for (const Stream* stream : waiter.streams)
    line_up.Add(scene_, FindFrontier(*stream, progress, UINT64_MAX), in_graphs);
  line_up.Narrow([](const Suspect& suspect) { return suspect.Enqueued().returned; });
  if (line_up.suspects.empty()) return;
  for (Suspect& suspect : line_up.suspects) suspect.pointers = {};

  Finding finding = line_up.Accuse(scene_, Kind::kHang);
  if (timed) {
    finding.message = Format("{} has not finished, and the host has waited for it for {}", line_up.Subject(scene_),
                             Duration(waiter.stuck_ns));
    finding.waited_ns = waiter.stuck_ns;
  } else {
    finding.severity = Severity::kNote;
    finding.exact = false;
    finding.message = Format("the process ended while waiting for {} or later work", line_up.Subject(scene_));
    finding.evidence.emplace_back("nothing watched it, so how long it waited is unknown; culprit run records that");
  }
  for (const Waiter& other : waiters) {
    const Call& call = *other.call;
    const bool polls = call.fields.result() == protocol::kNotReady;
    finding.evidence.push_back(polls ? Format("thread {} keeps asking with {}", call.tid, call.api->name())
                                     : Format("thread {} is blocked in {}", call.tid, CallAt(scene_, call)));
    finding.related.insert(finding.related.begin() + (&other - waiters.data()), Relate(scene_, "waiting", call));
  }
  if (std::ranges::any_of(waiter.streams, [](const Stream* stream) { return stream->opaque; })) {
    finding.exact = false;
    finding.evidence.emplace_back(
        "its stream has waited for a value or an event from outside, which may be what holds it");
  }
  if (timeout != 0)
    finding.evidence.push_back(Format("culprit ended the program after {} without progress", Duration(timeout)));
  finding.advice =
      "look for a loop that cannot end, a barrier that some threads skip, or a peer that never joins the collective";
  report.findings.push_back(std::move(finding));
}

}  // namespace culprit
