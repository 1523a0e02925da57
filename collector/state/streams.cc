#include "collector/state/streams.h"

#include <algorithm>
#include <utility>

#include "collector/report/invariant.h"
#include "collector/state/graph.h"

namespace culprit {
namespace {

// The driver queues a few thousand entries at most, so anything older has finished.
constexpr uint64_t kMaxQueued = 8192;
// A fault that only a GPU dump reports lies among work that seemed to finish.
constexpr uint64_t kKeptFinished = 200;
// A graph with a longer branch counts as one whose work is not all known.
constexpr uint64_t kMaxCaptured = uint64_t{1} << 18;

// When the driver handles a fault, it ends the waits for host functions. The copy engine outlives the fault, so a copy
// behind such a wait then runs, and its marker is passed although a kernel ahead of it never finished.
bool MayPassAfterFault(const Stream& stream, uint64_t ticket) {
  constexpr uint64_t kFarthest = 64;
  bool behind_copy = false;
  for (uint64_t back = 0; back < kFarthest; ++back) {
    const Work* work = stream.work.Find(ticket - back);
    if (work == nullptr || (work->enqueued() && work->nature == Nature::kKernel)) return false;
    if (!work->enqueued()) continue;
    const bool runs_host_code = work->graph != nullptr ? work->graph->effects.signals || !work->graph->all_known
                                                       : work->call.op() == pb::OP_HOST_FUNCTION;
    if (runs_host_code || work->RunsCode()) return behind_copy && runs_host_code;
    behind_copy = behind_copy || work->nature == Nature::kTransfer;
  }
  return false;
}

}  // namespace

Stream& Streams::Get(uint32_t id) {
  if (last_ != nullptr && last_->id == id) return *last_;
  const auto [entry, is_new] = streams_.try_emplace(id);
  if (is_new) {
    entry->second.id = id;
    entry->second.context = definitions_.Stream(id).context;
    entry->second.kind = definitions_.Stream(id).kind;
  }
  return *(last_ = &entry->second);
}

const Stream* Streams::Find(uint32_t id) const {
  if (last_ != nullptr && last_->id == id) return last_;
  const auto found = streams_.find(id);
  return found != streams_.end() ? &found->second : nullptr;
}

Stream* Streams::FindMutable(uint32_t id) {
  const auto found = streams_.find(id);
  return found != streams_.end() ? &found->second : nullptr;
}

pb::StreamKind Streams::KindOf(uint32_t id) const {
  const Stream* stream = Find(id);
  return stream != nullptr ? stream->kind : definitions_.Stream(id).kind;
}

void Streams::Activate(Stream& stream) {
  if (stream.kind != pb::STREAM_KIND_CAPTURE && !std::exchange(stream.active_, true)) active_[stream.id] = &stream;
}

void Streams::Prune(Clock& clock) const {
  clock.PruneIfGrown([&](const Reach& reach) {
    const Stream* other = Find(reach.stream);
    return other != nullptr &&
           (reach.maybe > std::min(other->awaited_, other->done_) || reach.unseen > other->unseen_over_);
  });
}

void Streams::Join(Stream& stream, const Position& position) {
  Clock joined = stream.clock_.Joined(position, stream.Own());
  if (joined.IsSame(stream.clock_)) return;
  Prune(joined);
  stream.clock_ = std::move(joined);
  ++stream.version_;
  ends_.NoteChange(stream);
}

void Streams::WaitForUnseen(Stream& stream, const Call* hold) {
  if (stream.kind == pb::STREAM_KIND_CAPTURE) return;
  ++stream.unseen_;
  waiting_for_unseen_.insert(stream.id);
  Activate(stream);
  ends_.NoteChange(stream);
  if (hold == nullptr) return;
  std::erase_if(stream.holds_, [&](const Stream::Hold& earlier) {
    return earlier.call.ticket == stream.tickets_ ||
           earlier.call.ticket < std::max(stream.done_, stream.work.first() - 1);
  });
  Work& work = stream.holds_.emplace_back(Stream::Hold{{}, stream.unseen_}).call;
  work.Describe(*hold);
  work.nature = Nature::kHold;
  work.stream = stream.id;
  work.ticket = stream.tickets_;
}

std::vector<const Stream*> Streams::Real() const {
  std::vector<const Stream*> found;
  for (const auto& [id, stream] : streams_) {
    if (stream.kind != pb::STREAM_KIND_CAPTURE) found.push_back(&stream);
  }
  std::ranges::sort(found, {}, &Stream::id);
  return found;
}

Work* Streams::Enqueue(Stream& stream, const Call& call, const Clock& after) {
  const uint64_t ticket = call.fields.ticket();
  const uint64_t limit = stream.kind == pb::STREAM_KIND_CAPTURE ? kMaxCaptured : kMaxQueued;
  if (stream.tickets_ == 0 && ticket > 1 && definitions_.horizon && stream.kind != pb::STREAM_KIND_CAPTURE) {
    stream.work.StartAt(ticket);  // the earlier work lies before the horizon
    stream.returned_ = stream.synced_ = stream.awaited_ = ticket - 1;
  }
  const uint64_t finished = std::min(stream.done_, stream.returned_);
  if (stream.watchers_ == 0 && finished > kKeptFinished) stream.work.DropThrough(finished - kKeptFinished);
  if (ticket > limit) stream.work.DropThrough(ticket - limit);
  stream.tickets_ = std::max(stream.tickets_, ticket);
  Activate(stream);
  ends_.NoteChange(stream);
  Work* work = stream.work.Claim(ticket);
  if (work == nullptr) return nullptr;
  work->Describe(call);
  work->stream = stream.id;
  if (!work->after.IsSame(after)) work->after = after;
  return work;
}

void Streams::NoteUnmarked(Stream& stream) {
  if (stream.kind != pb::STREAM_KIND_CAPTURE && !std::exchange(stream.unmarked_, true)) unmarked_.insert(stream.id);
}

void Streams::Return(Stream& stream, const Call& call) {
  if (Work* work = stream.work.Find(call.fields.ticket())) work->Describe(call);
  stream.returned_ = std::max(stream.returned_, stream.work.first() - 1);
  for (const Work* next = nullptr; (next = stream.work.Find(stream.returned_ + 1)) != nullptr && next->returned;) {
    ++stream.returned_;
  }
  ends_.NoteChange(stream);
  if (!call.fields.marking() && !call.fields.by_word()) NoteUnmarked(stream);
}

void Streams::Mark(const pb::Marker& marker) {
  if (Find(marker.stream()) == nullptr) return;
  Stream& stream = Get(marker.stream());
  marker.value() == 0 ? NoteUnmarked(stream) : Mark(stream, marker.value(), marker.overlap());
}

void Streams::MarkByWord(const Call& launch) {
  Stream* stream = FindMutable(launch.fields.stream());
  if (stream == nullptr) return;
  Mark(*stream, launch.fields.ticket(), 0);
  Work* ahead = stream->work.Find(launch.fields.ticket() - 1);
  if (ahead == nullptr || ahead->fence != 0 || !ahead->enqueued() || ahead->call.op() != pb::OP_MEMSET) return;
  Mark(*stream, ahead->ticket, 0);
  ahead->by_word = true;
}

void Streams::Mark(Stream& stream, uint64_t value, uint64_t overlap) {
  stream.marked_ = std::max(stream.marked_, value);
  if (Work* work = stream.work.Find(value)) work->fence = std::max(value, overlap);
  ends_.NoteChange(stream);
  if (stream.kind != pb::STREAM_KIND_CAPTURE && !std::exchange(stream.busy_, true)) busy_.insert(stream.id);
}

void Streams::Advance(Stream& stream, uint64_t done) {
  if (done <= stream.done_) return;
  stream.done_ = done;
  if (!MayPassAfterFault(stream, done)) stream.firm_ = done;
  SweepLater(stream);
  if (on_progress) on_progress(stream.id, done);
}

void Streams::Observe(const pb::Sample& sample) {
  std::vector<uint32_t> listed(sample.stream().begin(), sample.stream().end());
  for (int i = 0; i < std::min(sample.stream_size(), sample.done_size()); ++i) {
    if (Stream* stream = FindMutable(sample.stream(i)); stream != nullptr && stream->busy_)
      Advance(*stream, sample.done(i));
  }
  if (sample.partial()) return;
  std::ranges::sort(listed);
  std::erase_if(busy_, [&](uint32_t id) {
    Stream* stream = FindMutable(id);
    Invariant(stream != nullptr);
    if (!std::ranges::binary_search(listed, id)) Advance(*stream, stream->marked_);
    return !(stream->busy_ = stream->done_ < stream->marked_);
  });
}

void Streams::Pin(const pb::Sample& sample, std::vector<BusyStream>& busy) {
  for (const uint32_t id : sample.stream()) {
    Stream* stream = FindMutable(id);
    if (stream == nullptr || stream->kind == pb::STREAM_KIND_CAPTURE) continue;
    ++stream->watchers_;
    busy.push_back({id, stream->done_, stream->marked_});
  }
}

void Streams::Unpin(const std::vector<BusyStream>& busy) {
  for (const BusyStream& entry : busy) {
    Stream* stream = FindMutable(entry.stream);
    Invariant(stream != nullptr && stream->watchers_ != 0);
    --stream->watchers_;
    SweepLater(*stream);
  }
}

bool Streams::HasUnmarkedWork(const Position& position, const Position& except) {
  for (auto at = unmarked_.begin(); at != unmarked_.end();) {
    Stream* stream = FindMutable(*at);
    Invariant(stream != nullptr);
    const uint64_t witnessed = std::max({stream->marked_, stream->done_, stream->synced_});
    if (position.Find(stream->id).sure > std::max(witnessed, except.Find(stream->id).maybe)) return true;
    stream->unmarked_ = stream->returned_ > witnessed;
    at = stream->unmarked_ ? std::next(at) : unmarked_.erase(at);
  }
  return false;
}

void Streams::Learn(const Position& position, Knowledge knowledge) {
  bool after_unseen = false;
  const auto learn = [&](const Reach& reach) {
    Stream* stream = FindMutable(reach.stream);
    if (stream == nullptr || stream->kind == pb::STREAM_KIND_CAPTURE) return;
    stream->synced_ = std::max(stream->synced_, reach.maybe);
    if (knowledge != Knowledge::kSideEffect) stream->awaited_ = std::max(stream->awaited_, reach.maybe);
    after_unseen = after_unseen || reach.unseen > stream->unseen_over_;
    SweepLater(*stream);
    if (knowledge != Knowledge::kProof) return;
    Advance(*stream, reach.sure);
    stream->firm_ = std::max(stream->firm_, reach.sure);
    if (reach.sure >= stream->tickets_) stream->idle_wait.reset();
    stream->unseen_over_ = std::max(stream->unseen_over_, reach.unseen);
    if (stream->unseen_over_ >= stream->unseen_) waiting_for_unseen_.erase(stream->id);
  };
  learn(position.own);
  position.others.Teach(knowledge, learn);
  // What was waited for may have been any work so far. No later work is in doubt.
  if (after_unseen && knowledge == Knowledge::kProof) LearnOfAll(Knowledge::kPossible);
}

void Streams::LearnOfAll(Knowledge knowledge) {
  for (const auto& [context, end] : ends_.OfEveryContext()) Learn(end, knowledge);
}

void Streams::Destroy(Stream& stream) {
  stream.destroyed_ = true;
  Activate(stream);
  SweepLater(stream);
}

void Streams::DestroyContext(uint32_t context) {
  for (auto& [id, stream] : streams_) {
    if (stream.context != context) continue;
    stream.done_ = stream.firm_ = stream.synced_ = stream.awaited_ = std::max(stream.tickets_, stream.marked_);
    stream.unseen_over_ = stream.unseen_;
    Destroy(stream);
  }
  ends_.Forget(context);
}

void Streams::Erase(Stream& stream) {
  const uint32_t id = stream.id;
  active_.erase(id);
  for (std::set<uint32_t>* set : {&busy_, &unmarked_, &waiting_for_unseen_}) set->erase(id);
  last_ = nullptr;
  streams_.erase(id);
}

Stream Streams::Extract(uint32_t id) {
  Stream& kept = Get(id);
  Invariant(kept.kind == pb::STREAM_KIND_CAPTURE);
  Stream stream = std::move(kept);
  streams_.erase(id);
  last_ = nullptr;
  return stream;
}

void Streams::SweepLater(Stream& stream) {
  if (stream.active_ && stream.done_ >= stream.tickets_ && !std::exchange(stream.to_sweep_, true))
    to_sweep_.push_back(stream.id);
}

void Streams::Sweep() {
  for (const uint32_t id : to_sweep_) {
    Stream* stream = FindMutable(id);
    Invariant(stream != nullptr);
    stream->to_sweep_ = false;
    if (stream->done_ < stream->tickets_ || stream->watchers_ != 0 || stream->unseen_over_ < stream->unseen_) continue;
    if (stream->destroyed_) {
      Erase(*stream);
    } else if (stream->awaited_ >= stream->tickets_) {
      stream->active_ = false;
      active_.erase(id);
    }
  }
  to_sweep_.clear();
}

}  // namespace culprit
