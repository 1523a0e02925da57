// What the shim keeps for each context and stream.
#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "shim/driver/progress_words.h"
#include "shim/progress/channels.h"
#include "shim/progress/turnstile.h"
#include "shim/protocol/wire.h"

namespace culprit::shim {

struct Context {
  uint32_t id = 0;
  CUcontext handle = nullptr;
  std::atomic<Context*> primary = nullptr;  // of a green context
  std::atomic<uint64_t> crossings = 1;      // LegacyBarrier's; even while the legacy stream was used last
  std::atomic<bool> described = false;
  std::atomic<bool> refuses_markers = false;
  std::vector<uint32_t> free_slots;  // guarded by Markers
  Channels channels;                 // a green context uses those of its primary context

  // A green context's modules are its primary context's.
  [[nodiscard]] uint32_t OwnerOfModules() const {
    const Context* const owner = primary;
    return owner != nullptr ? owner->id : id;
  }
};

// Words keeps these. All but `checked` belong to the thread whose launch directly follows the stream's `marked`.
struct StreamWords {
  std::optional<WordSource> source;
  bool trusted = false;
  uint64_t next_look = 0;  // these are tickets
  uint64_t next_check = 0;
  mutable std::atomic<uint64_t> checked = 0;  // it has a word and a marker, which are yet to be compared
  uint64_t first_ticket = 0;                  // likewise, before the stream is trusted
  protocol::Word first_word;
  uint32_t openings = 0;

  void Reset() {
    source.reset();
    trusted = false;
    checked = next_check = openings = 0;
  }
};

struct alignas(64) Stream {
  Turnstile turnstile;
  std::atomic<uint64_t> marked = 0;  // the ticket of the last marker issued, or of the last word in its place
  std::atomic<uint64_t> last_marker = 0;
  std::atomic<bool> deferred = false;       // the last work's marker was put off, for a launch that was to follow it
  std::atomic<bool> crowded_out = false;    // it was put off for want of a channel
  std::atomic<bool> may_wait = false;       // the last work runs the program's code, or holds the stream
  std::atomic<bool> always_marked = false;  // whatever the interval
  std::atomic<bool> listed = false;         // these two are UnmarkedStreams'
  Stream* next_listed = nullptr;
  // Who launched the last work, if that kernel triggers a dependent launch and no marker is behind it.
  std::atomic<uint32_t> trigger_thread = 0;
  std::atomic<uint32_t> id = 0;  // these two are read by samplers, also while the stream is being reused
  std::atomic<uint32_t> slot = 0;
  CUdeviceptr slot_address = 0;
  uint32_t slot_epoch = 0;
  std::atomic<wire::StreamKind> kind = wire::StreamKind::kBlocking;
  std::atomic<Context*> context = nullptr;
  CUstream handle = nullptr;
  std::atomic<uint64_t> key = 0;  // zero unless a handle names it
  uint32_t thread = 0;            // of a per-thread stream
  uint64_t capture = 0;
  uint64_t graph = 0;                        // that the capture fills
  bool adds_to_graph = false;                // the capture began with a graph of the program's
  std::atomic<Stream*> capturing = nullptr;  // what stands for this stream in the capture that it last joined
  StreamWords words;
  std::atomic<uint64_t> blocks_until = 0;  // the ticket for whose marker it last asked for a channel
  std::atomic<uint64_t> refused = 0;       // every call between `marked` and this ticket has failed
  std::atomic<uint64_t> crossings = 0;     // its context's, at the last work that was left without a marker
  std::atomic<uint64_t> passes_by_ns = 0;  // when its last marker is passed, if the work ahead had finished; or zero
};

}  // namespace culprit::shim
