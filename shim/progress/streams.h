// Gives contexts and streams, whose handles the driver reuses, identities that last.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "shim/containers/intern_table.h"
#include "shim/progress/markers.h"
#include "shim/progress/stream.h"
#include "shim/progress/unmarked_streams.h"

namespace culprit::shim {

// How a call names its stream.
struct StreamName {
  CUstream handle;  // never null: a default stream is CU_STREAM_LEGACY or CU_STREAM_PER_THREAD
  Context* context;
  uint32_t thread;
};

class Streams {
 public:
  Streams(Definitions& definitions, Markers& markers) : definitions_(definitions), markers_(markers) {}

  Context* FindContext(CUcontext handle) {
    if (handle == nullptr) return nullptr;
    auto* context = contexts_.FindObject<Context>(reinterpret_cast<uintptr_t>(handle));
    return context != nullptr ? context : AddContext(handle);
  }

  [[nodiscard]] bool AnyGreenContext() const { return any_green_.load(std::memory_order_relaxed); }
  void NoteGreenContext() { any_green_ = true; }

  UnmarkedStreams& unmarked() { return unmarked_; }

  // Returns the context's id, or zero if it was not known.
  uint32_t DestroyContext(CUcontext handle);

  // Null for a handle that names no known stream. Such a handle may be invalid, so the driver is not asked about it.
  Stream* Find(const StreamName& name);

  // For a handle that the driver has just returned or accepted.
  Stream* Add(const StreamName& name, unsigned flags);

  // Call before the stream is destroyed: afterwards its handle may at once name another.
  void Remove(Stream& stream);
  void RemoveThread(uint32_t thread);

  // While the stream is being captured, the stream that stands for its part of the graph; otherwise itself.
  Stream* ThroughCapture(Stream& stream) { return captures_.load() == 0 ? &stream : FindCapturePart(stream); }

  [[nodiscard]] bool AnyCapture() const { return captures_ != 0; }
  void CountCapture(int change) {
    const auto undisturbed = unmarked_.HoldOff();
    captures_ += change;
  }
  void RewindCapture(const Stream& origin);
  void EndCapture(uint64_t capture);

 private:
  struct CapturePart {
    uint64_t capture;
    uint64_t graph;
    uint32_t parent;
  };

  [[gnu::cold]] Context* AddContext(CUcontext handle);
  Stream* FindCapturePart(Stream& stream);
  Stream* Define(Context* context, CUstream handle, wire::StreamKind kind, const CapturePart& part);
  void Retire(Stream& stream);

  Definitions& definitions_;
  Markers& markers_;
  InternTable contexts_;
  InternTable streams_;
  std::atomic<int> captures_ = 0;
  std::atomic<bool> any_green_ = false;
  UnmarkedStreams unmarked_;

  std::mutex mutex_;
  uint32_t last_context_ = 0;
  uint32_t last_stream_ = 0;
  std::unordered_set<Stream*> live_;
  std::unordered_multimap<uint32_t, Stream*> by_thread_;
  std::unordered_multimap<uint64_t, Stream*> by_capture_;
  std::vector<Stream*> draining_;
  std::vector<Stream*> spare_;
};

}  // namespace culprit::shim
