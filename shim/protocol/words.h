// The driver's progress words, as the shim notes them for itself and for a collector that watches from outside.
//
// At a kernel's end the GPU writes a value to a word of the driver's, in host memory; at its start, that value less
// one. For each launch the shim notes both in its stream's ring, under the launch's ticket:
//
//   ticket   word   value        the words now hold A = 20 and B = 15
//   41       A      16           finished: A has gone past it
//   42       B      12           finished
//   43       A      20           finished
//   44       B      16           running
//   45       A      24           not started
//
// So the stream has finished up to 43. Only an unbroken run of finished tickets counts, which holds even for launches
// that overlap. A small memset has no word, but may be given that of the kernel behind it: it has finished once that
// kernel has started. shim/driver/progress_words.h says where the pairs come from.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "shim/protocol/layout.h"

namespace culprit::protocol {

struct Word {
  uint64_t address = 0;
  uint32_t value = 0;

  bool operator==(const Word&) const = default;

  // Zero or more once the kernel has ended, and -1 while it runs. The values wrap.
  [[nodiscard]] int32_t Lead(uint32_t now) const { return static_cast<int32_t>(now - value); }
};

// One thread writes, and any may read. An entry is reused only when its launch has finished, so a reader that meets it
// half rewritten can at worst miss that end.
class WordRing {
 public:
  static constexpr uint64_t kEntries = 2048;  // twice what the driver was seen to queue

  void Put(uint64_t ticket, Word word) {
    Entry& entry = entries_[ticket % kEntries];
    entry.address.store(word.address, std::memory_order_relaxed);
    entry.tagged.store(ticket << 32 | word.value, std::memory_order_release);
    __builtin_prefetch(&entries_[(ticket + 1) % kEntries], 1);  // a lap of the ring outlasts the cache
  }

  [[nodiscard]] std::optional<Word> Find(uint64_t ticket) const {
    const Entry& entry = entries_[ticket % kEntries];
    const uint64_t tagged = entry.tagged.load(std::memory_order_acquire);
    const Word word{entry.address.load(std::memory_order_relaxed), static_cast<uint32_t>(tagged)};
    return tagged >> 32 == static_cast<uint32_t>(ticket) && word.address != 0 ? std::optional(word) : std::nullopt;
  }

  void Clear(uint64_t last_ticket) {
    for (uint64_t ticket = 0; ticket <= last_ticket && ticket < kEntries; ++ticket) Put(ticket, {});
  }

 private:
  struct Entry {
    std::atomic<uint64_t> tagged;
    std::atomic<uint64_t> address;
  };
  std::array<Entry, kEntries> entries_;
};

inline constexpr size_t kWordRings = 256;
inline constexpr size_t kWordRingsOffset = kMarkerSlots * sizeof(MarkerSlot);

struct WordReading {
  uint64_t done = 0;
  uint64_t unstarted = 0;  // as in pb::Sample
  bool readable = true;
};

// Follows the tickets after `done`, up to `last`, in the memory of that process. It takes one system call as a rule.
WordReading FollowWords(pid_t pid, const WordRing& ring, uint64_t done, uint64_t last);

}  // namespace culprit::protocol
