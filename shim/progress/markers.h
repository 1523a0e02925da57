// Progress markers: after a stream's work, the GPU writes that work's ticket into host memory that we can read at any
// time, also after the context has died. The values are 64 bits wide, so they never wrap.
//
// In a graph a marker is a memset node, which a conditional node's body and a graph that the GPU launches may hold. A
// stream write there makes instantiation fail, and takes longer (2.8 against 2.3 microseconds a kernel, on an H200).
//
// Behind most kernels, a progress word of the driver's stands in for the marker. Those who read progress here get both.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "shim/progress/stream.h"
#include "shim/progress/words.h"
#include "shim/protocol/layout.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

struct Sample {
  static constexpr size_t kCapacity = 8000;  // what fits in a record

  struct Entry {
    const Stream* stream;
    uint32_t id;
    uint64_t done;
    uint64_t marked;
    uint64_t unstarted;
  };

  enum class Depth : uint8_t {
    kGlance,  // without a system call, so words count as of the last look at them
    kLook,
    kFault,  // also the parts of graphs that are under way, and what has not started
  };

  [[nodiscard]] std::span<const Entry> Busy() const { return {entries.data(), size}; }

  size_t size = 0;
  bool partial = false;
  Depth depth = Depth::kGlance;
  std::vector<Entry> entries;  // only grows
};

class Markers {
 public:
  explicit Markers(Definitions& definitions) : definitions_(definitions), words_(definitions) {}

  // Does the slow part of a context's first marker, which would otherwise hold the host while its first kernel runs.
  void Ready(Context& context);

  void SetChannels(uint32_t channels) { most_blocked_ = Channels::MostBlocked(channels); }

  // Whether a marker behind the stream's last work would leave other streams their channels. If not, the trace says so.
  bool ClaimChannel(Stream& stream);

  // Enqueues a marker. The caller is alone in the stream.
  bool Issue(Stream& stream, uint64_t value);

  // Writes the marker's value from the host instead, if the driver says that the stream is idle.
  bool PassIfIdle(Stream& stream, uint64_t value);

  // As Words::Adopt. With kWord, the launch counts as marked from now on. With a marker too, it does so only once that
  // is enqueued: a launch that another thread puts ahead of the marker must get no word, or the check would fail.
  Cover CoverByWord(Stream& stream, uint64_t ticket, protocol::Word before, bool may_mark) {
    const Cover cover =
        words_.Adopt(stream, slots_[stream.slot.load(std::memory_order_relaxed)], ticket, before, may_mark);
    if (cover == Cover::kWord) Watch(stream, ticket);
    return cover;
  }
  Words& words() { return words_; }

  // Appends to a capture, on its stream `origin`, a write that readies `part`'s marker for the next replay.
  void Rewind(CUstream origin, const Stream& part);

  // Lists the streams that have markers to pass.
  void Take(Sample& sample, Sample::Depth depth);

  // How far the stream has finished, at a glance or after a look at its words.
  [[nodiscard]] uint64_t Done(const Stream& stream) const {
    return DoneIn(stream.slot.load(std::memory_order_acquire));
  }
  uint64_t DoneNow(const Stream& stream) {
    if (const uint32_t slot = stream.slot) words_.Look(stream, slots_[slot]);
    return Done(stream);
  }

  // Whether its last marker is passed. A word can show the work as finished before that.
  [[nodiscard]] bool HasPassed(const Stream& stream) const {
    const uint32_t slot = stream.slot.load(std::memory_order_acquire);
    return slot == 0 || slots_[slot].done >= stream.last_marker;
  }

  // Takes back the slot of a stream that is gone. Returns false while the GPU may still write to it.
  bool Release(Stream& stream, bool context_destroyed);

  // A context takes its registrations with it, and a green context's belong to another one: check all before next use.
  void DistrustRegistrations() { epoch_.fetch_add(1); }

 private:
  [[nodiscard]] uint64_t DoneIn(uint32_t slot) const { return slot == 0 ? 0 : slots_[slot].Finished(); }

  // The caller has entered the stream's turnstile, which keeps a sweep from passing the stream over.
  void Watch(Stream& stream, uint64_t marked) {
    stream.marked.store(marked, std::memory_order_release);
    const uint32_t slot = stream.slot.load(std::memory_order_relaxed);
    if ((watched_[slot / 64] & Bit(slot)) == 0) watched_[slot / 64] |= Bit(slot);
  }

  static uint64_t Bit(uint32_t slot) { return uint64_t{1} << slot % 64; }
  bool HasSlot(Stream& stream) {
    return stream.slot_epoch == epoch_.load(std::memory_order_relaxed) || Prepare(stream);
  }
  [[gnu::cold]] bool Prepare(Stream& stream);
  bool ReserveBlock(Context& context);
  bool Register(Context& context, uint32_t slot, CUdeviceptr& address);
  bool MapMemory();
  void Fail(Context& context, std::string_view what, int code);
  void Sweep();

  Definitions& definitions_;
  Words words_;
  std::mutex mutex_;
  protocol::MarkerSlot* slots_ = nullptr;
  std::atomic<Stream*>* owners_ = nullptr;
  std::atomic<uint64_t>* watched_ = nullptr;  // a bit for each slot that samples must look at
  std::atomic<uint32_t> used_slots_ = 0;
  std::atomic<uint32_t> most_blocked_ = Channels::MostBlocked(Channels::Count(0));
  std::atomic<uint32_t> epoch_ = 1;
  std::atomic<uint32_t> sweeps_ = 0;  // odd while bits are being cleared
  std::vector<const Stream*> graph_parts_;
};

}  // namespace culprit::shim
