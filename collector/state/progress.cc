#include "collector/state/progress.h"

#include <algorithm>

namespace culprit {

void GpuProgress::AddWatch(const pb::Watch& watch) {
  watched_at_ = watch.time_ns();
  sees_graphs_ = sees_graphs_ || watched_at_ != 0;
  for (int i = 0; i < std::min({watch.stream_size(), watch.done_size(), watch.since_ns_size()}); ++i) {
    watched_.try_emplace(watch.stream(i), Reading{watch.done(i), watch.since_ns(i)});
    if (i < watch.unstarted_size()) unstarted_[watch.stream(i)] = watch.unstarted(i);
  }
}

void GpuProgress::AddSampleAtFault(const pb::Sample& sample) {
  sees_graphs_ = sees_graphs_ || !sample.partial();
  for (int i = 0; i < std::min(sample.stream_size(), sample.done_size()); ++i)
    at_fault_[sample.stream(i)] = sample.done(i);
  for (int i = 0; i < std::min(sample.stream_size(), sample.unstarted_size()); ++i)
    unstarted_[sample.stream(i)] = sample.unstarted(i);
}

uint64_t GpuProgress::Finished(uint32_t stream) const {
  const Stream* known = streams_.Find(stream);
  if (known == nullptr) return UINT64_MAX;  // only streams that have drained are forgotten
  // The GPU's own word counts for more than a rule by which a sync has proven the work finished.
  if (const auto sampled = at_fault_.find(stream); sampled != at_fault_.end() && sampled->second < known->done_) {
    for (uint64_t ticket = std::max(sampled->second + 1, known->work.first());
         ticket <= known->done_ && ticket < known->work.end(); ++ticket) {
      if (known->work.Find(ticket)->fence != 0) return sampled->second;
    }
  }
  const auto watched = watched_.find(stream);
  return std::max(known->done_, watched != watched_.end() ? watched->second.done : 0);
}

uint64_t GpuProgress::FinishedInGraph(uint32_t branch) const {
  if (const auto sampled = at_fault_.find(branch); sampled != at_fault_.end()) return sampled->second;
  const auto watched = watched_.find(branch);
  return watched != watched_.end() ? watched->second.done : 0;
}

Stage GpuProgress::StageOf(const Position& target, const Stream& stream) const {
  const Reach reach = target.Find(stream.id);
  const uint64_t finished = Finished(stream.id);
  // Of a position that is only possible, nothing is sure.
  if ((reach.version != 0 ? reach.sure : reach.maybe) > finished)
    return reach.marked > finished ? Stage::kRunning : Stage::kUnknown;
  return reach.unseen > stream.unseen_over_ && HoldOf(stream) != nullptr ? Stage::kUnknown : Stage::kFinished;
}

const Work* GpuProgress::HoldOf(const Stream& stream) const {
  const uint64_t finished = Finished(stream.id);
  for (const Stream::Hold& hold : stream.holds_) {
    const bool reached = hold.call.ticket <= finished || stream.marked_ <= finished;
    if (hold.number > stream.unseen_over_ && hold.call.ticket >= finished && reached) return &hold.call;
  }
  return nullptr;
}

std::vector<const Stream*> GpuProgress::BusyStreams() const {
  std::map<uint32_t, const Stream*> busy = streams_.active();
  for (const auto& [id, done] : at_fault_) {
    const Stream* stream = streams_.Find(id);
    if (stream != nullptr && stream->kind != pb::STREAM_KIND_CAPTURE) busy[id] = stream;
  }
  std::vector<const Stream*> streams;
  streams.reserve(busy.size());
  for (const auto& [id, stream] : busy) streams.push_back(stream);
  return streams;
}

// The last ticket that can have started: nothing has behind the first marker that was not passed. A word holds back no
// programmatic launch, but may show that it has not started.
uint64_t GpuProgress::FenceAfter(const Stream& stream, uint64_t finished) const {
  const bool trusts_words = !streams_.definitions_.sources.has_words_withdrawn();
  const auto seen = unstarted_.find(stream.id);
  for (uint64_t ticket = std::max(finished + 1, stream.work.first()); ticket < stream.work.end(); ++ticket) {
    const Work& work = *stream.work.Find(ticket);
    if (work.fence == 0 || (work.by_word && !trusts_words)) continue;
    const Work* next = stream.work.Find(ticket + 1);
    const bool overtaken = work.by_word && next != nullptr && next->programmatic &&
                           (seen == unstarted_.end() || seen->second != next->ticket);
    if (!overtaken) return work.fence;
  }
  return UINT64_MAX;
}

std::vector<const Work*> GpuProgress::DoubtfullyFinished(const Stream& stream) const {
  const uint64_t finished = Finished(stream.id);
  uint64_t firm = std::min(stream.firm_, finished);
  if (streams_.definitions_.sources.has_words_withdrawn()) {
    while (firm > stream.synced_ && stream.work.Find(firm) != nullptr && stream.work.Find(firm)->by_word) --firm;
  }
  std::vector<const Work*> found;
  stream.work.ForEach(firm, finished, [&](const Work& work) {
    if (work.RunsCode()) found.push_back(&work);
  });
  return found;
}

const Work* GpuProgress::LastFinishedCode(const Stream& stream) const {
  const Work* last = nullptr;
  stream.work.ForEach(0, Finished(stream.id), [&](const Work& work) {
    if (work.RunsCode()) last = &work;
  });
  return last;
}

Frontier GpuProgress::Divide(const Stream& stream, const std::function<uint64_t(uint32_t)>& finished,
                             uint64_t until) const {
  Frontier frontier{&stream, finished(stream.id)};
  const uint64_t fence = FenceAfter(stream, frontier.finished);
  Clock last;
  bool last_held = false;
  const auto is_held = [&](const Work& work) {
    if (!work.after.IsSame(last)) {
      last = work.after;
      last_held = last.Any([&](const Reach& reach) { return reach.marked > finished(reach.stream); });
    }
    return last_held;
  };
  // If work has finished that should still be waiting, the order was not what the rules say.
  const Work* newest_finished = stream.work.Find(frontier.finished);
  const bool trusted = newest_finished == nullptr || !newest_finished->enqueued() || !is_held(*newest_finished);
  stream.work.ForEach(frontier.finished, UINT64_MAX, [&](const Work& work) {
    if (work.call.entered > until) return;
    if (work.ticket > fence || (trusted && is_held(work))) {
      ++frontier.not_started;
    } else {
      frontier.running.push_back(&work);
    }
  });
  return frontier;
}

Frontier GpuProgress::FrontierOf(const Stream& stream, uint64_t until) const {
  return Divide(
      stream, [this](uint32_t id) { return Finished(id); }, until);
}

Frontier GpuProgress::AllUnfinished(const Stream& stream) const {
  Frontier frontier{&stream};
  stream.work.ForEach(Finished(stream.id), UINT64_MAX, [&](const Work& work) { frontier.running.push_back(&work); });
  return frontier;
}

Frontier GpuProgress::AllRemembered(const Stream& stream) {
  Frontier frontier{&stream};
  stream.work.ForEach(0, UINT64_MAX, [&](const Work& work) { frontier.running.push_back(&work); });
  return frontier;
}

std::optional<Frontier> GpuProgress::FrontierInGraph(const Stream& branch) const {
  if (!sees_graphs_) return std::nullopt;
  return Divide(
      branch, [this](uint32_t id) { return FinishedInGraph(id); }, UINT64_MAX);
}

bool GpuProgress::HasUnrecordedWork() const {
  return std::ranges::any_of(at_fault_, [&](const auto& entry) {
    const Stream* stream = streams_.Find(entry.first);
    return streams_.KindOf(entry.first) != pb::STREAM_KIND_CAPTURE &&
           (stream == nullptr || stream->tickets_ == 0 || stream->done_ + 1 < stream->work.first());
  });
}

uint64_t GpuProgress::StillSince(const Stream& stream, const Call& waiting) const {
  const uint64_t finished = Finished(stream.id);
  const pb::Sample& before = waiting.fields.before();
  for (int i = 0; i < std::min(before.stream_size(), before.done_size()); ++i) {
    if (before.stream(i) == stream.id && before.done(i) == finished) return waiting.entered;
  }
  const auto watched = watched_.find(stream.id);
  return watched != watched_.end() && watched->second.done == finished ? watched->second.since_ns : watched_at_;
}

bool GpuProgress::MayWaitForUnseen(const Stream& stream) const {
  const Position end = stream.End();
  return std::ranges::any_of(streams_.waiting_for_unseen_, [&](uint32_t id) {
    const Stream* waiting = streams_.Find(id);
    return waiting != nullptr && end.Find(id).unseen > waiting->unseen_over_;
  });
}

Order GpuProgress::OrderOf(Point earlier, const Stream* later) const {
  const Stream* stream = streams_.Find(earlier.stream);
  if (stream == nullptr || stream == later || earlier.ticket <= stream->synced_) return Order::kBefore;
  if (later == nullptr) return Order::kUnordered;
  if (earlier.ticket <= later->clock_.Find(stream->id).maybe) return Order::kBefore;
  // This holds even for calls that overlapped on the host, where the clocks cannot say which came first.
  const bool legacy_rule = stream->context == later->context &&
                           (stream->kind == pb::STREAM_KIND_LEGACY || later->kind == pb::STREAM_KIND_LEGACY) &&
                           stream->IsOrderedWithLegacy() && later->IsOrderedWithLegacy();
  if (legacy_rule) return Order::kBefore;
  return MayWaitForUnseen(*later) ? Order::kUnknown : Order::kUnordered;
}

void GpuProgress::ForEachUnordered(const Stream* later, const std::function<void(const Work&, Stage)>& visit) const {
  const auto search = [&](const Stream& stream) {
    const uint64_t ordered = later != nullptr ? later->clock_.Find(stream.id).maybe : 0;
    const uint64_t cleared = std::max({Finished(stream.id), stream.synced_, ordered});
    if (cleared >= stream.tickets_ || OrderOf({stream.id, cleared + 1}, later) != Order::kUnordered) return;
    stream.work.ForEach(cleared, UINT64_MAX, [&](const Work& work) {
      visit(work, work.ticket <= stream.marked_ ? Stage::kRunning : Stage::kUnknown);
    });
  };
  for (const uint32_t id : streams_.busy_) search(*streams_.Find(id));
  for (const uint32_t id : streams_.unmarked_) {
    if (!streams_.busy_.contains(id)) search(*streams_.Find(id));
  }
}

bool GpuProgress::WasAwaited(Point work) const {
  const Stream* stream = streams_.Find(work.stream);
  return stream == nullptr || stream->awaited_ >= work.ticket;
}

}  // namespace culprit
