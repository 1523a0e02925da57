// The work that the GPU has not finished while a host thread has long been waiting for it.
#include <algorithm>
#include <set>

#include "collector/checks/check.h"
#include "collector/evidence/raced_work.h"
#include "collector/evidence/suspects.h"
#include "collector/evidence/waiters.h"
#include "collector/state/waits.h"

namespace culprit {
namespace {

class Hangs : public Check {
 public:
  using Check::Check;

  void Conclude(const Outcome& outcome, Report& report) const override {
    if (outcome.ended_by == EndCause::kDeviceFault) return;
    if (outcome.ending == Ending::kExited && outcome.notes.hang_timeout_ns() == 0) return;
    if (outcome.notes.silent() && outcome.last_call.api != nullptr)
      return report.findings.push_back(DescribeSilence(outcome));
    std::optional<Finding> finding = Find(outcome, report.processes.front());
    if ((!finding || finding->severity == Severity::kNote) && IsBlind(outcome)) {
      report.caveats.push_back({.type = Caveat::Type::kUnprovenHang, .blinds = Kind::kHang});
    }
    if (finding) report.findings.push_back(std::move(*finding));
  }

 private:
  [[nodiscard]] Finding DescribeSilence(const Outcome& outcome) const {
    Finding finding = Blame(model_, Kind::kHang, Severity::kError, outcome.last_call);
    finding.exact = false;
    fact::Hang& facts = *finding.facts.mutable_hang();
    facts.set_silent(true);
    facts.set_stuck_ns(outcome.silent_ns);
    facts.set_timeout_ns(outcome.notes.hang_timeout_ns());
    return finding;
  }

  // Whether a thread may have been waiting for work that has no marker.
  [[nodiscard]] bool IsBlind(const Outcome& outcome) const {
    if (!HasSparseMarkers(model_) || (outcome.open_calls.empty() && model_.state.polls().At(0).empty())) return false;
    const GpuProgress progress = model_.state.progress();
    return std::ranges::any_of(
               progress.BusyStreams(),
               [&](const Stream* stream) { return progress.StageOf(stream->End(), *stream) == Stage::kUnknown; }) ||
           !outcome.notes.has_watch();
  }

  [[nodiscard]] std::optional<Finding> Find(const Outcome& outcome, ProcessSummary& process) const {
    const pb::Watch& watch = outcome.notes.watch();
    const uint64_t timeout = outcome.notes.hang_timeout_ns();
    std::vector<Waiter> waiters = FindWaiters(model_.state, outcome.open_calls, watch);
    if (waiters.empty()) return std::nullopt;
    GpuProgress progress = model_.state.progress();
    progress.AddWatch(watch);
    for (const Stream* stream : progress.BusyStreams()) {
      const Frontier frontier = progress.FrontierOf(*stream);
      if (!frontier.running.empty() || frontier.not_started != 0)
        process.busy_streams.push_back(Status(model_, frontier));
    }

    const bool timed = watch.time_ns() != 0;
    const uint64_t patience = timeout != 0 ? std::min(timeout, options_.hang_ns) : options_.hang_ns;
    if (timed)
      std::erase_if(waiters, [&](const Waiter& waiter) { return waiter.stuck_ns / waiter.patience < patience; });
    if (waiters.empty() || (!timed && outcome.ending == Ending::kRunning)) return std::nullopt;
    Suspects suspects = FindSuspects(waiters.front(), progress);
    if (suspects.list.empty() && !waiters.front().streams.empty()) return std::nullopt;
    Finding finding = Describe(suspects, waiters, timed);
    fact::Hang& facts = *finding.facts.mutable_hang();
    if (timed && outcome.complete) {
      model_.raced.Mark(model_, suspects.list);
      suspects.NameRace(model_, finding, facts);
    }
    if (timed) facts.set_since_ns(EpochNs(model_, watch.time_ns() - waiters.front().stuck_ns));
    if (timeout != 0) facts.set_timeout_ns(timeout);
    const pb::Sources& sources = model_.definitions.sources;
    if (sources.marker_interval() != 0) {
      if (HasFullQueue(waiters, progress)) facts.set_markers_fill_queue(true);
      if (process.busy_streams.size() > 1 && sources.has_channels() && UsedStreams() > sources.channels())
        facts.set_shared_channels(sources.channels());
    }
    if (sources.has_channels() && MostMarkedBranches(suspects) > sources.channels())
      facts.set_graph_channels(sources.channels());
    return finding;
  }

  static int64_t MostMarkedBranches(const Suspects& suspects) {
    std::set<const Graph*> graphs;
    for (const Suspect& suspect : suspects.list) graphs.insert(suspect.Enqueued().graph.get());
    graphs.erase(nullptr);
    int64_t most = 0;
    for (const Graph* graph : graphs) {
      int64_t marked = 0;
      for (const auto& part : graph->parts) marked += std::ranges::count_if(part->branches, GpuProgress::HasMarkers);
      most = std::max(most, marked);
    }
    return most;
  }

  static bool HasFullQueue(const std::vector<Waiter>& waiters, const GpuProgress& progress) {
    return std::ranges::any_of(waiters, [&](const Waiter& waiter) {
      const auto& fields = waiter.call->fields;
      return fields.ticket() > kFullQueueLaunches &&
             !progress.HasFinished({fields.stream(), fields.ticket() - kFullQueueLaunches});
    });
  }

  // Those that are idle by now count too: their work may have sent a kernel to a channel that a marker blocks.
  [[nodiscard]] int64_t UsedStreams() const {
    return std::ranges::count_if(model_.state.streams().Real(),
                                 [](const Stream* stream) { return stream->Own().maybe != 0; });
  }

  [[nodiscard]] Suspects FindSuspects(const Waiter& waiter, const GpuProgress& progress) const {
    Suspects suspects;
    for (const Stream* stream : waiter.streams) {
      // A wait that may be holding the stream comes before the work behind it, which may not have started.
      Frontier frontier = progress.FrontierOf(*stream);
      if (const Work* hold = progress.HoldOf(*stream)) frontier.running.insert(frontier.running.begin(), hold);
      suspects.Add(model_, frontier, progress);
    }
    // Work whose own call is still open waits for the rest.
    const auto open = [](const Suspect& suspect) { return !suspect.Enqueued().returned; };
    if (!std::ranges::all_of(suspects.list, open)) std::erase_if(suspects.list, open);
    for (Suspect& suspect : suspects.list) {
      suspect.pointers = {};
      suspect.rank = {&suspect == suspects.list.data() && suspect.work.nature == Nature::kHold};
    }
    return suspects;
  }

  [[nodiscard]] Finding Describe(const Suspects& suspects, const std::vector<Waiter>& waiters, bool timed) const {
    const bool in_driver = suspects.list.empty();
    Finding finding = in_driver ? Blame(model_, Kind::kHang, Severity::kError, *waiters.front().call)
                                : suspects.Accuse(model_, Kind::kHang);
    fact::Hang& facts = *finding.facts.mutable_hang();
    *facts.mutable_suspects() = suspects.Facts(model_);
    if (timed) {
      facts.set_stuck_ns(waiters.front().stuck_ns);
      finding.waited_ns = facts.stuck_ns();
    } else {
      finding.severity = Severity::kNote;
    }
    for (const Waiter& waiter : waiters) {
      finding.related.insert(finding.related.begin() + facts.waiters_size(),
                             Relate(model_, Role::kWaiting, *waiter.call));
      fact::Hang::Waiter& fact = *facts.add_waiters();
      fact.set_thread(waiter.call->tid);
      *fact.mutable_call() = Mention(model_, *waiter.call);
      fact.set_polls(waiter.call->fields.result() == protocol::kNotReady);
    }
    facts.set_outside_wait(std::ranges::any_of(suspects.list, [](const Suspect& suspect) {
      const Graph* graph = suspect.Enqueued().graph.get();
      return graph != nullptr && (graph->effects.waits_unseen || !graph->effects.awaited_events.empty());
    }));
    const bool withdrawn = model_.definitions.sources.has_words_withdrawn();
    if (!timed || in_driver || facts.outside_wait() || withdrawn) finding.exact = false;
    return finding;
  }
};

}  // namespace

std::unique_ptr<Check> CheckHangs(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<Hangs>(model, options);
}

}  // namespace culprit
