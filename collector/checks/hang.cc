// The work that the GPU has not finished while a host thread has long been waiting for it.
#include <algorithm>

#include "collector/checks/check.h"
#include "collector/evidence/suspects.h"
#include "collector/evidence/waiters.h"

namespace culprit {
namespace {

class Hangs : public Check {
 public:
  using Check::Check;

  void Conclude(const Outcome& outcome, Report& report) const override {
    const pb::Watch& watch = outcome.notes.watch();
    const uint64_t timeout = outcome.notes.hang_timeout_ns();
    if (outcome.ended_by == EndCause::kDeviceFault || (outcome.ending == Ending::kExited && timeout == 0)) return;
    std::vector<Waiter> waiters = FindWaiters(model_.state, outcome.open_calls, watch);
    if (waiters.empty()) return;
    GpuProgress progress = model_.state.progress();
    progress.AddWatch(watch);
    for (const Stream* stream : model_.state.streams().active()) {
      const Frontier frontier = progress.FrontierOf(*stream);
      if (!frontier.running.empty() || frontier.not_started != 0)
        report.processes.front().busy_streams.push_back(Status(model_, frontier));
    }

    const bool timed = watch.time_ns() != 0;
    const uint64_t patience = timeout != 0 ? std::min(timeout, options_.hang_ns) : options_.hang_ns;
    if (timed) std::erase_if(waiters, [&](const Waiter& waiter) { return waiter.stuck_ns < patience; });
    if (waiters.empty() || (!timed && outcome.ending == Ending::kRunning)) return;
    const Suspects suspects = FindSuspects(waiters.front(), progress);
    if (suspects.list.empty()) return;
    Finding& finding = report.findings.emplace_back(Describe(suspects, waiters, timed));
    if (timeout != 0) finding.facts.mutable_hang()->set_timeout_ns(timeout);
  }

 private:
  [[nodiscard]] Suspects FindSuspects(const Waiter& waiter, const GpuProgress& progress) const {
    Suspects suspects;
    for (const Stream* stream : waiter.streams) suspects.Add(model_, progress.FrontierOf(*stream), progress);
    // Work whose own call is still open waits for the rest.
    const auto open = [](const Suspect& suspect) { return !suspect.Enqueued().returned; };
    if (!std::ranges::all_of(suspects.list, open)) std::erase_if(suspects.list, open);
    for (Suspect& suspect : suspects.list) suspect.pointers = {};
    return suspects;
  }

  [[nodiscard]] Finding Describe(const Suspects& suspects, const std::vector<Waiter>& waiters, bool timed) const {
    Finding finding = suspects.Accuse(model_, Kind::kHang);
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
    facts.set_outside_wait(std::ranges::any_of(waiters.front().streams, &Stream::opaque));
    if (!timed || facts.outside_wait()) finding.exact = false;
    return finding;
  }
};

}  // namespace

std::unique_ptr<Check> CheckHangs(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<Hangs>(model, options);
}

}  // namespace culprit
