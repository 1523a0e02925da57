#include "collector/state/streams.h"

#include <algorithm>
#include <utility>

namespace culprit {
namespace {

// The driver queues a few thousand entries at most, so anything older has finished.
constexpr uint64_t kMaxQueued = 8192;
// A fault that only a GPU dump reports lies among work that seemed to finish.
constexpr uint64_t kKeptFinished = 200;
constexpr uint64_t kMaxCaptured = uint64_t{1} << 18;

}  // namespace

Stream& Streams::Get(uint32_t id) {
  if (last_ != nullptr && last_->id == id) return *last_;
  const auto [entry, is_new] = streams_.try_emplace(id);
  if (is_new) {
    entry->second.id = id;
    entry->second.context = definitions_.Stream(id).context();
    entry->second.kind = definitions_.Stream(id).kind();
  }
  return *(last_ = &entry->second);
}

const Stream* Streams::Find(uint32_t id) const {
  if (last_ != nullptr && last_->id == id) return last_;
  const auto found = streams_.find(id);
  return found != streams_.end() ? &found->second : nullptr;
}

pb::StreamKind Streams::KindOf(uint32_t id) const {
  const Stream* stream = Find(id);
  return stream != nullptr ? stream->kind : definitions_.Stream(id).kind();
}

void Streams::Activate(Stream& stream) {
  if (stream.kind != pb::STREAM_KIND_CAPTURE && !std::exchange(stream.active_, true)) active_.push_back(&stream);
}

void Streams::OrderWithLegacy(Stream& stream) {
  if (stream.kind == pb::STREAM_KIND_NON_BLOCKING || stream.kind == pb::STREAM_KIND_CAPTURE) return;
  Legacy& legacy = legacy_[stream.context];
  if (stream.kind == pb::STREAM_KIND_LEGACY) {
    legacy.stream = stream.id;
    ++legacy.version;
    for (const uint32_t id : legacy.ahead) {
      const auto other = streams_.find(id);
      if (other == streams_.end()) continue;
      Join(stream, other->second.End(), false);
      stream.opaque = stream.opaque || other->second.opaque;
      other->second.ahead_of_legacy_ = false;
    }
    legacy.ahead.clear();
    return;
  }
  if (std::exchange(stream.legacy_seen_, legacy.version) != legacy.version) {
    if (const Stream* other = Find(legacy.stream)) Join(stream, other->End(), false);
  }
  if (!std::exchange(stream.ahead_of_legacy_, true)) legacy.ahead.push_back(stream.id);
}

void Streams::Join(Stream& stream, const Position& position, bool asked) {
  std::vector<Reach> merged(Entries(stream.clock_).begin(), Entries(stream.clock_).end());
  const auto add = [&](const Reach& reach) {
    if (reach.stream == stream.id || reach.maybe == 0) return;
    auto at = std::ranges::lower_bound(merged, reach.stream, {}, &Reach::stream);
    if (at == merged.end() || at->stream != reach.stream) at = merged.insert(at, {reach.stream});
    *at = {reach.stream, std::max(at->maybe, reach.maybe), std::max(at->sure, reach.sure),
           std::max(at->marked, reach.marked), std::max(at->asked, asked ? reach.marked : 0)};
  };
  add(position.own);
  std::ranges::for_each(Entries(position.others), add);
  std::erase_if(merged, [&](const Reach& reach) {
    const Stream* other = Find(reach.stream);
    return other == nullptr || reach.maybe <= std::min(other->awaited_, other->done_);
  });
  stream.clock_ = merged.empty() ? nullptr : std::make_shared<const std::vector<Reach>>(std::move(merged));
}

Work* Streams::Enqueue(Stream& stream, const Call& call) {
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
  Work* work = stream.work.Claim(ticket);
  if (work == nullptr) return nullptr;
  work->Describe(call);
  work->stream = stream.id;
  if (work->after != stream.clock_) work->after = stream.clock_;
  return work;
}

void Streams::Return(Stream& stream, const Call& call) {
  if (Work* work = stream.work.Find(call.fields.ticket())) work->Describe(call);
  stream.returned_ = std::max(stream.returned_, stream.work.first() - 1);
  for (const Work* next = nullptr; (next = stream.work.Find(stream.returned_ + 1)) != nullptr && next->returned;) {
    ++stream.returned_;
  }
}

void Streams::Mark(const pb::Marker& marker) {
  if (marker.value() == 0 || Find(marker.stream()) == nullptr) return;
  Stream& stream = Get(marker.stream());
  stream.marked_ = std::max(stream.marked_, marker.value());
  if (Work* work = stream.work.Find(marker.value())) work->fence = std::max(marker.value(), marker.overlap());
  if (stream.kind != pb::STREAM_KIND_CAPTURE && !std::exchange(stream.busy_, true)) busy_.push_back(&stream);
}

void Streams::Advance(Stream& stream, uint64_t done) const {
  if (done <= stream.done_) return;
  stream.done_ = done;
  if (on_progress) on_progress(stream.id, done);
}

void Streams::Observe(const pb::Sample& sample) {
  const auto& listed = sample.stream();
  std::erase_if(busy_, [&](Stream* stream) {
    const auto index = static_cast<int>(std::find(listed.begin(), listed.end(), stream->id) - listed.begin());
    if (index < listed.size()) {
      if (index < sample.done().size()) Advance(*stream, sample.done(index));
    } else if (!sample.partial()) {
      Advance(*stream, stream->marked_);
    }
    stream->busy_ = stream->done_ < stream->marked_;
    needs_sweep_ = needs_sweep_ || (stream->destroyed_ && !stream->busy_);
    return !stream->busy_;
  });
}

void Streams::Pin(const pb::Sample& sample, std::vector<BusyStream>& busy) {
  for (const uint32_t id : sample.stream()) {
    if (Find(id) == nullptr) continue;
    Stream& stream = Get(id);
    ++stream.watchers_;
    busy.push_back({id, stream.done_, stream.marked_});
  }
}

void Streams::Unpin(const std::vector<BusyStream>& busy) {
  for (const BusyStream& entry : busy) {
    if (Find(entry.stream) != nullptr) --Get(entry.stream).watchers_;
  }
}

bool Streams::HasUnmarkedWork() const {
  return std::ranges::any_of(
      active_, [](const Stream* stream) { return stream->returned_ > std::max(stream->marked_, stream->done_); });
}

void Streams::Learn(const Position& position, Knowledge knowledge) {
  const auto learn = [&](const Reach& reach) {
    const auto found = streams_.find(reach.stream);
    if (found == streams_.end() || found->second.kind == pb::STREAM_KIND_CAPTURE) return;
    Stream& stream = found->second;
    stream.synced_ = std::max(stream.synced_, reach.maybe);
    if (knowledge != Knowledge::kSideEffect) stream.awaited_ = std::max(stream.awaited_, reach.maybe);
    if (knowledge == Knowledge::kProof) Advance(stream, reach.sure);
  };
  learn(position.own);
  std::ranges::for_each(Entries(position.others), learn);
  needs_sweep_ = true;
}

Position Streams::EndOfContext(uint32_t context) const {
  std::vector<Reach> ends;
  for (const Stream* stream : active_) {
    if (context != 0 && stream->context != context) continue;
    ends.push_back(stream->End().own);
    for (const Reach& reach : Entries(stream->clock_)) {
      const Stream* other = Find(reach.stream);
      if (context != 0 && other != nullptr && other->context != context) ends.push_back(reach);
    }
  }
  std::ranges::sort(ends, {}, [](const Reach& reach) { return std::pair(reach.stream, UINT64_MAX - reach.maybe); });
  return {{}, std::make_shared<const std::vector<Reach>>(std::move(ends))};
}

void Streams::Destroy(Stream& stream) {
  stream.destroyed_ = needs_sweep_ = true;
  Activate(stream);
}

void Streams::DestroyContext(uint32_t context) {
  for (auto& [id, stream] : streams_) {
    if (stream.context != context) continue;
    stream.done_ = stream.synced_ = stream.awaited_ = std::max(stream.tickets_, stream.marked_);
    Destroy(stream);
  }
  legacy_.erase(context);
}

Stream Streams::Extract(uint32_t id) {
  Stream stream = std::move(Get(id));
  std::erase(active_, last_);
  std::erase(busy_, last_);
  streams_.erase(id);
  last_ = nullptr;
  return stream;
}

void Streams::Sweep() {
  if (!needs_sweep_) return;
  needs_sweep_ = false;
  std::erase_if(active_, [&](Stream* stream) {
    if (stream->done_ < stream->tickets_ || stream->watchers_ != 0) return false;
    if (!stream->destroyed_) return !(stream->active_ = stream->awaited_ < stream->tickets_);
    if (stream->ahead_of_legacy_) std::erase(legacy_[stream->context].ahead, stream->id);
    if (stream->busy_) std::erase(busy_, stream);
    last_ = nullptr;
    const uint32_t id = stream->id;
    streams_.erase(id);
    return true;
  });
}

}  // namespace culprit
