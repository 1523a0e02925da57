// Proves, in the running process, that a path leads to each kernel's end word. Meanwhile every launch has its marker.
//
// A path is dropped at the first launch that contradicts it, and proven once all of these have been seen:
//   - for many launches, the word had its value by the time that the marker behind the launch was passed;
//   - it had neither that value nor the value less one before the marker ahead of the launch was passed;
//   - between those two markers it held the value less one, which no earlier launch had left there. So the GPU writes
//     it twice for this very launch, and the value is that of the end. A counter of starts fails this, and so does the
//     word of the launch before, or the driver's own note of a marker.
//
// While other processes hold the GPU or the core, a short kernel may never be seen running. So an attempt that fails is
// made again later.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shim/driver/progress_words.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

class WordTrial {
 public:
  explicit WordTrial(Definitions& definitions) : definitions_(definitions) {}

  // Null until one is proven.
  [[nodiscard]] const WordPath* path() const { return proven_.load(std::memory_order_acquire); }
  [[nodiscard]] bool over() const { return over_.load(std::memory_order_relaxed); }

  // Just after a launch that has a marker ahead of it, and is about to get one behind it.
  void Step(const void* root, const protocol::MarkerSlot& slot, uint64_t ticket);

 private:
  struct Launch {
    const protocol::MarkerSlot* slot;
    uint32_t stream;
    uint64_t ticket;
    protocol::Word word;
    bool word_was_used;  // by an earlier launch that we saw
  };

  struct Candidate {
    WordPath path;
    std::deque<Launch> unfinished;
    std::unordered_map<uint64_t, uint32_t> last_values;  // by the word's address
    std::unordered_map<uint32_t, WordSource> sources;    // where the path led, by stream
    uint32_t agreed = 0;
    bool moves = false;  // one of its words has been given a later value
    bool seen_running = false;
  };

  struct Attempt {
    uint32_t launches = 0;  // since the one before it ended
    uint32_t searches = 0;
    uint64_t polled_ns = 0;
    std::vector<Candidate> candidates;
  };

  // These return false to drop the candidate.
  static bool Note(Candidate& candidate, const void* root, const protocol::MarkerSlot& slot, uint64_t ticket);
  static bool Review(Candidate& candidate, uint64_t deadline);
  static bool WaitsItsTurn(const Candidate& candidate);
  static bool LeadsAsBefore(const Candidate& candidate, const void* root, uint32_t stream);

  void TryCandidates(const void* root, const protocol::MarkerSlot& slot, uint64_t ticket);
  void Advance(const void* root, const protocol::MarkerSlot& slot, uint64_t ticket);
  void Fail(std::string_view reason);

  Definitions& definitions_;
  std::atomic<const WordPath*> proven_ = nullptr;
  std::atomic<bool> over_ = false;
  std::mutex mutex_;
  uint32_t failures_ = 0;
  Attempt attempt_;
};

}  // namespace culprit::shim
