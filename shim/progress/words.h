// Lets the driver's progress words (protocol/words.h) stand in for the markers behind kernels.
//
// A stream's words count only once one of them has agreed with its marker. From then on some launches get both. If the
// two ever disagree, words are withdrawn for the whole process, and the trace says so.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>

#include "shim/progress/stream.h"
#include "shim/progress/word_trial.h"

namespace culprit::shim {

// What will show that a launch has finished. kNoWord: the stream's words are sound, but this work has left none.
enum class Cover : uint8_t { kMarker, kWord, kWordAndMarker, kNoWord };

class Words {
 public:
  explicit Words(Definitions& definitions) : definitions_(definitions) {}

  void UseRings(protocol::WordRing* rings) { rings_ = rings; }

  // Stops using words from now on. What they have shown stands.
  void Stop() { stopped_ = true; }
  [[nodiscard]] bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

  // These two go around a launch, in a thread that is alone in the stream and follows a marker or a word.
  // One memset with neither may lie between; the launch's word then serves for both.
  static protocol::Word Peek(const Stream& stream) {
    return stream.words.source ? stream.words.source->Read() : protocol::Word{};
  }
  Cover Adopt(Stream& stream, protocol::MarkerSlot& slot, uint64_t ticket, protocol::Word before, bool may_mark);

  // Reads the words into `slot.word_done`, and returns the first ticket that is seen not to have started, or zero.
  uint64_t Look(const Stream& stream, protocol::MarkerSlot& slot);

  void Release(protocol::MarkerSlot& slot);

 private:
  [[gnu::cold]] void Qualify(Stream& stream, protocol::MarkerSlot& slot, uint64_t ticket, protocol::Word before);
  void Compare(const Stream& stream, const protocol::MarkerSlot& slot, const protocol::WordRing& ring);
  [[gnu::cold]] void Withdraw(std::string_view disagreement);
  uint32_t TakeRing();

  Definitions& definitions_;
  WordTrial of_streams_{definitions_};
  WordTrial of_legacy_stream_{definitions_};
  const pid_t pid_ = getpid();
  protocol::WordRing* rings_ = nullptr;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> unreadable_ = false;
  std::atomic<bool> withdrawn_ = false;

  std::mutex mutex_;
  uint32_t rings_made_ = 0;
  std::deque<uint32_t> free_rings_;
};

}  // namespace culprit::shim
