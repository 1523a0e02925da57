// What each stream holds, how far it has come, and what it waits for.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/ingest/definitions.h"
#include "collector/state/work.h"

namespace culprit {

class Stream {
 public:
  uint32_t id = 0;
  uint32_t context = 0;
  pb::StreamKind kind = pb::STREAM_KIND_BLOCKING;
  std::optional<CallRef> creation;
  WorkQueue work;
  bool opaque = false;  // it has waited for something that the trace does not show

  [[nodiscard]] Position End() const { return {{id, tickets_, returned_, marked_, marked_}, clock_}; }

 private:
  // Streams keeps the counters, and only these two read them.
  friend class Streams;
  friend class GpuProgress;
  friend class WaitJudge;

  Clock clock_;

  // All of these are tickets.
  uint64_t tickets_ = 0;   // the last one taken
  uint64_t returned_ = 0;  // every call up to here has returned
  uint64_t marked_ = 0;    // the last marker issued
  uint64_t done_ = 0;      // proven finished
  uint64_t synced_ = 0;    // the host may know that it has finished
  uint64_t awaited_ = 0;   // likewise, and not merely as the side effect of a free

  uint32_t watchers_ = 0;  // blocked calls that will ask what they waited for
  uint64_t legacy_seen_ = 0;
  bool destroyed_ = false;
  bool active_ = false;
  bool busy_ = false;
  bool ahead_of_legacy_ = false;
};

// A stream that had not passed its last marker when a call was entered.
struct BusyStream {
  uint32_t stream;
  uint64_t done;
  uint64_t marked;
};

// What the host has learnt of the work before a position.
enum class Knowledge : uint8_t {
  kSideEffect,  // a call that usually waits for it has returned
  kPossible,    // the program may have been told that it has finished
  kProof,
};

class Streams {
 public:
  explicit Streams(const Definitions& definitions) : definitions_(definitions) {}

  Stream& Get(uint32_t id);
  [[nodiscard]] const Stream* Find(uint32_t id) const;

  [[nodiscard]] pb::StreamKind KindOf(uint32_t id) const;

  // Applies the legacy stream's rules to something that is about to enter the stream.
  void OrderWithLegacy(Stream& stream);
  Work* Enqueue(Stream& stream, const Call& call);
  static void Return(Stream& stream, const Call& call);
  void Mark(const pb::Marker& marker);
  void Join(Stream& stream, const Position& position, bool asked);

  void Observe(const pb::Sample& sample);

  // A blocked call's view of the streams that a sample lists. Their work is remembered until Unpin.
  void Pin(const pb::Sample& sample, std::vector<BusyStream>& busy);
  void Unpin(const std::vector<BusyStream>& busy);
  [[nodiscard]] bool HasUnmarkedWork() const;

  void Learn(const Position& position, Knowledge knowledge);

  // The end of all the context's streams that hold anything unawaited; with zero, of every context's.
  [[nodiscard]] Position EndOfContext(uint32_t context) const;

  void Destroy(Stream& stream);
  void DestroyContext(uint32_t context);
  Stream Extract(uint32_t id);

  // Forgets destroyed streams that have drained. Pointers to them become invalid.
  void Sweep();

  [[nodiscard]] const std::unordered_map<uint32_t, Stream>& all() const { return streams_; }

  // Every stream with unfinished or unawaited work is among these.
  [[nodiscard]] const std::vector<Stream*>& active() const { return active_; }

  std::function<void(uint32_t stream, uint64_t finished)> on_progress;

 private:
  struct Legacy {
    uint32_t stream = 0;
    uint64_t version = 0;
    std::vector<uint32_t> ahead;  // blocking streams with something newer than the legacy stream's last entry
  };

  void Advance(Stream& stream, uint64_t done) const;
  void Activate(Stream& stream);

  const Definitions& definitions_;
  std::unordered_map<uint32_t, Stream> streams_;
  std::unordered_map<uint32_t, Legacy> legacy_;  // by context
  Stream* last_ = nullptr;
  std::vector<Stream*> active_;
  std::vector<Stream*> busy_;  // with a marker not yet seen passed
  bool needs_sweep_ = false;
};

}  // namespace culprit
