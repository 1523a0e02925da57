#include "shim/protocol/words.h"

#include <sys/uio.h>

#include <algorithm>

namespace culprit::protocol {
namespace {

// The values of a few words at one time. A stream takes turns with eight.
class Snapshot {
 public:
  // Of the words that the ring has from this ticket on.
  bool Take(pid_t pid, const WordRing& ring, uint64_t first, uint64_t last) {
    size_ = 0;
    for (uint64_t ticket = first; ticket <= last && ticket < first + places_.size(); ++ticket) {
      const std::optional<Word> word = ring.Find(ticket);
      if (word && !ValueAt(word->address))
        places_[size_++] = {reinterpret_cast<void*>(word->address), sizeof(uint32_t)};
    }
    const iovec values{values_.data(), size_ * sizeof(uint32_t)};
    return process_vm_readv(pid, &values, 1, places_.data(), size_, 0) == static_cast<ssize_t>(values.iov_len);
  }

  [[nodiscard]] std::optional<uint32_t> ValueAt(uint64_t address) const {
    for (size_t i = 0; i < size_; ++i) {
      if (places_[i].iov_base == reinterpret_cast<void*>(address)) return values_[i];
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kMostWords = 16;

  size_t size_ = 0;
  std::array<iovec, kMostWords> places_{};
  std::array<uint32_t, kMostWords> values_{};
};

}  // namespace

WordReading FollowWords(pid_t pid, const WordRing& ring, uint64_t done, uint64_t last) {
  WordReading reading{done};
  Snapshot snapshot;
  for (uint64_t ticket = done + 1; ticket <= last && ticket - done <= WordRing::kEntries; ++ticket) {
    const std::optional<Word> word = ring.Find(ticket);
    if (!word) break;
    if (!snapshot.ValueAt(word->address)) reading.readable = snapshot.Take(pid, ring, ticket, last);
    const std::optional<uint32_t> now = snapshot.ValueAt(word->address);
    if (!reading.readable || !now) break;
    const bool borrowed = ring.Find(ticket + 1) == word;
    if (word->Lead(*now) < -1) {
      reading.unstarted = borrowed ? ticket + 1 : ticket;
      break;
    }
    if ((borrowed || word->Lead(*now) >= 0) && reading.done + 1 == ticket) reading.done = ticket;
  }
  return reading;
}

}  // namespace culprit::protocol
