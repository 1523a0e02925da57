// Progress markers: after a stream's work, the GPU writes that work's ticket into host memory that we can read at any
// time, also after the context has died. The values are 64 bits wide, so they never wrap.
//
// In a graph a marker is a memset node, which a conditional node's body and a graph that the GPU launches may hold. A
// stream write there makes instantiation fail, and takes longer (2.8 against 2.3 microseconds a kernel, on an H200).
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "shim/progress/stream.h"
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
  };

  [[nodiscard]] std::span<const Entry> Busy() const { return {entries.data(), size}; }

  size_t size = 0;
  bool partial = false;
  std::vector<Entry> entries;  // only grows
};

class Markers {
 public:
  explicit Markers(Definitions& definitions) : definitions_(definitions) {}

  // Does the slow part of a context's first marker, which would otherwise hold the host while its first kernel runs.
  void Ready(Context& context);

  // Enqueues a marker. The caller is alone in the stream.
  bool Issue(Stream& stream, uint64_t value);

  // Appends to a capture, on its stream `origin`, a write that readies `part`'s marker for the next replay.
  void Rewind(CUstream origin, const Stream& part);

  // Lists the streams that have markers to pass; `with_graphs`, also the parts of graphs that are under way.
  void Take(Sample& sample, bool with_graphs);

  [[nodiscard]] uint64_t Done(const Stream& stream) const {
    const uint32_t slot = stream.slot.load(std::memory_order_acquire);
    return slot == 0 ? 0 : slots_[slot].done.load(std::memory_order_acquire);
  }

  // Takes back the slot of a stream that is gone. Returns false while the GPU may still write to it.
  bool Release(Stream& stream, bool context_destroyed);

  // A context takes its registrations with it, and a green context's belong to another one: check all before next use.
  void DistrustRegistrations() { epoch_.fetch_add(1); }

 private:
  bool Prepare(Stream& stream);
  bool ReserveBlock(Context& context);
  bool Register(Context& context, uint32_t slot, CUdeviceptr& address);
  bool MapMemory();
  void Fail(Context& context, std::string_view what, int code);
  void Sweep();

  Definitions& definitions_;
  std::mutex mutex_;
  protocol::MarkerSlot* slots_ = nullptr;
  std::atomic<Stream*>* owners_ = nullptr;
  std::atomic<uint64_t>* watched_ = nullptr;  // a bit for each slot that samples must look at
  std::atomic<uint32_t> used_slots_ = 0;
  std::atomic<uint32_t> epoch_ = 1;
  std::atomic<uint32_t> sweeps_ = 0;  // odd while bits are being cleared
  std::vector<const Stream*> graph_parts_;
};

}  // namespace culprit::shim
