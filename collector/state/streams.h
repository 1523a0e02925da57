// All of a process's streams: takes in their work, their waits, and each witness of their progress.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "collector/ingest/definitions.h"
#include "collector/state/context_ends.h"

namespace culprit {

// A stream that had not passed its last marker when a call was entered.
struct BusyStream {
  uint32_t stream;
  uint64_t done;
  uint64_t marked;
};

class Streams {
 public:
  explicit Streams(const Definitions& definitions) : definitions_(definitions), ends_(definitions, *this) {}

  Stream& Get(uint32_t id);
  [[nodiscard]] const Stream* Find(uint32_t id) const;
  [[nodiscard]] pb::StreamKind KindOf(uint32_t id) const;

  // Work takes its place when its call is entered.
  Work* Enqueue(Stream& stream, const Call& call, const Clock& after);
  void Return(Stream& stream, const Call& call);
  void Mark(const pb::Marker& marker);
  void MarkByWord(const Call& launch);

  // Whatever enters the stream from now on comes after the position.
  void Join(Stream& stream, const Position& position);

  // Likewise, after something that the trace does not show: possibly any work that is enqueued before the host has
  // seen the wait end. `hold` is the call that waits, unless that has a ticket.
  void WaitForUnseen(Stream& stream, const Call* hold);

  void Observe(const pb::Sample& sample);
  void Learn(const Position& position, Knowledge knowledge);
  void LearnOfAll(Knowledge knowledge);

  // A blocked call's view of the streams that a sample lists. Their work is remembered until Unpin.
  void Pin(const pb::Sample& sample, std::vector<BusyStream>& busy);
  void Unpin(const std::vector<BusyStream>& busy);

  // Whether work before the position, and not before `except`, may be unfinished without any witness to say so.
  bool HasUnmarkedWork(const Position& position, const Position& except = {});

  void Destroy(Stream& stream);
  void DestroyContext(uint32_t context);
  Stream Extract(uint32_t id);

  // Forgets destroyed streams that have drained. Pointers to them become invalid.
  void Sweep();
  void Prune(Clock& clock) const;

  // Asking only refreshes a cache.
  [[nodiscard]] ContextEnds& ends() const { return ends_; }
  [[nodiscard]] const std::unordered_map<uint32_t, Stream>& all() const { return streams_; }
  [[nodiscard]] std::vector<const Stream*> Real() const;  // all but the captures, by their ids

  // Every stream with unfinished or unawaited work is among these.
  [[nodiscard]] const std::map<uint32_t, const Stream*>& active() const { return active_; }

  std::function<void(uint32_t stream, uint64_t finished)> on_progress;

 private:
  friend class GpuProgress;

  Stream* FindMutable(uint32_t id);
  void Mark(Stream& stream, uint64_t value, uint64_t overlap);
  void Advance(Stream& stream, uint64_t done);
  void Activate(Stream& stream);
  void NoteUnmarked(Stream& stream);
  void SweepLater(Stream& stream);
  void Erase(Stream& stream);

  const Definitions& definitions_;
  std::unordered_map<uint32_t, Stream> streams_;
  mutable ContextEnds ends_;
  Stream* last_ = nullptr;
  std::map<uint32_t, const Stream*> active_;
  std::set<uint32_t> busy_;      // with a marker not yet seen passed
  std::set<uint32_t> unmarked_;  // all with work behind their last marker, and some that no longer have any
  std::set<uint32_t> waiting_for_unseen_;
  std::vector<uint32_t> to_sweep_;
};

}  // namespace culprit
