#include "collector/state/state.h"

#include <algorithm>

namespace culprit {
namespace {

bool WaitsForContext(const Call& call) {
  return call.api->waits() == pb::WAITS_CONTEXT || call.api->waits() == pb::WAITS_FIRST_USE;
}

bool AwaitsEvent(const Call& call) { return call.traits().on_event && (call.traits().sync || call.traits().query); }

}  // namespace

uint32_t State::ContextOf(const Call& call) const {
  const uint32_t context = call.fields.stream() != 0 ? definitions_.Stream(call.fields.stream()).context() : 0;
  return context != 0 ? context : call.fields.context();
}

bool State::IsCaptured(const Call& call) const {
  return call.fields.stream() != 0 && streams_.KindOf(call.fields.stream()) == pb::STREAM_KIND_CAPTURE;
}

const State::Event* State::FindEvent(uint64_t handle) const {
  const auto found = events_.find(handle);
  return found != events_.end() ? &found->second : nullptr;
}

Position State::TargetOf(const Call& call) const {
  if (AwaitsEvent(call)) {
    const Event* event = FindEvent(call.fields.handle());
    return event != nullptr ? event->position : Position{};
  }
  const Stream* stream = streams_.Find(call.fields.stream());
  if (stream != nullptr && !(call.fields.has_before() && WaitsForContext(call))) return stream->End();
  return streams_.EndOfContext(ContextOf(call));
}

void State::EnterStream(const Call& call, Entry& entry) {
  entry.in_stream = true;
  Stream& stream = streams_.Get(call.fields.stream());
  if (stream.kind == pb::STREAM_KIND_CAPTURE) graphs_.JoinCapture(definitions_.Stream(stream.id).capture(), stream.id);
  if (call.traits().in_stream || call.api->resource() == pb::RESOURCE_DEVICE_MEMORY) streams_.OrderWithLegacy(stream);
  if (!call.traits().runs_code && !WaitsForContext(call)) entry.target = stream.End();
  if (call.fields.ticket() == 0) return;
  Work* work = streams_.Enqueue(stream, call);
  if (work != nullptr && call.op() == pb::OP_GRAPH_LAUNCH) work->graph = graphs_.Executable(call.fields.handle());
}

void State::NoteBusyStreams(const Call& call, Entry& entry) {
  streams_.Observe(call.fields.before());
  streams_.Pin(call.fields.before(), entry.busy);
  entry.unmarked_work = streams_.HasUnmarkedWork();
}

void State::OnEnter(const Call& call) {
  streams_.Sweep();
  if (entries_.size() <= call.lane) entries_.resize(call.lane + 1);
  Entry& entry = entries_[call.lane];
  entry.in_stream = entry.unmarked_work = false;
  entry.busy.clear();
  if (entry.target.own.stream != 0 || entry.target.others) entry.target = {};
  if (call.fields.has_before()) NoteBusyStreams(call, entry);
  if (AwaitsEvent(call) || (call.fields.has_before() && WaitsForContext(call))) entry.target = TargetOf(call);
  if (call.fields.stream() != 0) EnterStream(call, entry);
  if (call.op() != pb::OP_RELEASE) return;
  objects_.BeginRelease(call);
  if (call.api->resource() == pb::RESOURCE_EVENT) events_.erase(call.fields.handle());
}

void State::OnExit(const Call& call) {
  Entry& entry = entries_[call.lane];
  wait_ = {};
  changes_.clear();
  work_ = nullptr;
  polls_.OnExit(call);
  if (call.fields.stream() != 0 && !entry.in_stream) EnterStream(call, entry);
  if (call.fields.has_after()) streams_.Observe(call.fields.after());
  if (call.fields.ticket() != 0 && call.fields.stream() != 0) {
    Stream& stream = streams_.Get(call.fields.stream());
    Streams::Return(stream, call);
    Work* work = stream.work.Find(call.fields.ticket());
    if (work != nullptr && call.Succeeded() && stream.kind != pb::STREAM_KIND_CAPTURE && work->RunsCode()) {
      work->ordinal = ++launches_;
    }
    work_ = work;
  }
  if (!call.IsWork()) ApplyLifetime(call);
  ApplyWait(call, entry);
  if (definitions_.sources.gpu_times() && call.Succeeded() && !IsCaptured(call)) {
    const uint32_t device = DeviceOf(ContextOf(call));
    if (call.fields.has_correlation()) gpu_times_.Enqueue(call, device);
    if (wait_.waited) gpu_times_.NoteWait(call, device);
  }
  if (call.Succeeded()) ApplyOrder(call, entry);
}

void State::ApplyLifetime(const Call& call) {
  const pb::Resource resource = call.api->resource();
  const bool captured = IsCaptured(call);
  if (call.op() == pb::OP_RELEASE) objects_.EndRelease(call, changes_);
  if (call.op() == pb::OP_END_CAPTURE && captured && call.fields.result() != protocol::kCaptureWrongThread) {
    graphs_.EndCapture(definitions_.Stream(call.fields.stream()).capture(), call, streams_);
  }
  if (const uint32_t context = call.fields.destroyed_context(); context != 0) {
    objects_.Reclaim(context, changes_);
    streams_.DestroyContext(context);
  }
  if (!call.Succeeded()) return;
  peer_access_ = peer_access_ || call.api->peer_access();

  // Memory that is allocated in a capture belongs to the graph, which allocates it anew in each replay.
  if (call.op() == pb::OP_REVEAL || (call.op() == pb::OP_CREATE && captured)) {
    objects_.Reveal(call);
  } else if (call.op() == pb::OP_CREATE || call.op() == pb::OP_END_CAPTURE) {
    objects_.Create(call, changes_);
  }
  if (resource == pb::RESOURCE_STREAM && call.fields.stream() != 0) {
    Stream& stream = streams_.Get(call.fields.stream());
    if (call.op() == pb::OP_CREATE) stream.creation = call;
    if (call.op() == pb::OP_RELEASE) streams_.Destroy(stream);
  }
  const bool on_graph = TraitsOf(resource).graph || call.traits().on_graph;
  if (on_graph && call.op() != pb::OP_END_CAPTURE) graphs_.Apply(call);
}

void State::ApplyWait(const Call& call, Entry& entry) {
  const Blocking blocking = HowItBlocks(call, memory(), changes_.empty() ? nullptr : &changes_.front().object);
  if (blocking != Blocking::kNever && call.Succeeded() && !IsCaptured(call)) {
    wait_ = WaitJudge(streams_).Judge(call, blocking, entry.target, entry.busy);
    wait_.unproven = !wait_.waited && entry.unmarked_work && blocking != Blocking::kFullQueue;
  }
  streams_.Unpin(entry.busy);
  entry.busy.clear();
}

void State::WaitForEvent(const Call& call) {
  const Event* event = FindEvent(call.fields.handle());
  const auto hold = [&](Stream& stream) {
    if (event != nullptr && event->captured == (stream.kind == pb::STREAM_KIND_CAPTURE)) {
      streams_.Join(stream, event->position, true);
      const Stream* origin = streams_.Find(event->position.own.stream);
      stream.opaque = stream.opaque || (origin != nullptr && origin->opaque);
    } else {
      stream.opaque = true;  // recorded by a graph or by another process
    }
  };
  if (call.fields.stream() != 0) {
    hold(streams_.Get(call.fields.stream()));
  } else if (event != nullptr) {
    streams_.Learn(event->position, Knowledge::kPossible);  // the whole context waits
  }
}

void State::ApplyOrder(const Call& call, const Entry& entry) {
  const Stream* stream = call.fields.stream() != 0 ? streams_.Find(call.fields.stream()) : nullptr;
  switch (call.op()) {
    case pb::OP_SYNC_EVENT:
    case pb::OP_QUERY_EVENT:
      if (const Event* event = FindEvent(call.fields.handle()); event != nullptr && event->captured) {
        streams_.Learn(streams_.EndOfContext(0), Knowledge::kPossible);
        break;
      }
      [[fallthrough]];
    case pb::OP_SYNC_CONTEXT:
    case pb::OP_SYNC_STREAM:
    case pb::OP_QUERY_STREAM:
      streams_.Learn(entry.target, Knowledge::kProof);
      break;
    case pb::OP_RECORD_EVENT: {
      Position position = stream != nullptr ? entry.target : streams_.EndOfContext(ContextOf(call));
      if (stream != nullptr) position.own.maybe = stream->End().own.maybe;
      events_[call.fields.handle()] = {std::move(position), IsCaptured(call)};
      break;
    }
    case pb::OP_WAIT_EVENT:
      WaitForEvent(call);
      break;
    case pb::OP_SIGNAL:
      if (stream != nullptr) streams_.Learn(stream->End(), Knowledge::kPossible);
      break;
    case pb::OP_WAIT_SIGNAL:
      if (stream != nullptr) streams_.Get(stream->id).opaque = true;
      break;
    case pb::OP_COPY:
    case pb::OP_MEMSET:
      if (stream != nullptr && (wait_.blocking == Blocking::kBlockingCopy || wait_.blocking == Blocking::kPageable)) {
        // A download has arrived when it returns. An upload has only left the host's buffer, but programs everywhere
        // take a blocking one for finished.
        const bool download = call.fields.direction() == pb::DIRECTION_DEVICE_TO_HOST;
        Position position = entry.target;
        if (download || wait_.blocking == Blocking::kBlockingCopy) position.own.maybe = call.fields.ticket();
        if (position.own.sure + 1 == call.fields.ticket() && download) ++position.own.sure;
        streams_.Learn(position, download ? Knowledge::kProof : Knowledge::kPossible);
      }
      break;
    default:
      if (wait_.blocking == Blocking::kFree) streams_.Learn(entry.target, Knowledge::kSideEffect);
  }
}

}  // namespace culprit
