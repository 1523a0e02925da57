#include "shim/stacks/memo.h"

#include <span>

namespace culprit::shim {
namespace {

constexpr size_t kMaxWords = size_t{128} << 10;  // at most 1 MiB a thread; one step of PyTorch needs over a quarter
constexpr size_t kMaxEntries = 2048;
constexpr int kMaxTries = 24;

}  // namespace

// Every address was once in a frame above this same `sp`, so it is still part of the thread's stack.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] bool StackMemo::Matches(const Entry& entry) const {
  const auto* at = reinterpret_cast<const uint64_t*>(entry.start.sp);
  for (const uint64_t word : std::span(words_).subspan(entry.first_word, entry.words)) {
    at += static_cast<int64_t>(word) >> kValueBits;
    if (*at != (word & kValueMask)) return false;
  }
  return true;
}

void StackMemo::Clear() {
  buckets_ = {};
  entries_.clear();
  words_.clear();
}

uint32_t StackMemo::Find(const Start& start, uint32_t generation) {
  if (generation != generation_) [[unlikely]] {
    generation_ = generation;
    Clear();
  }
  uint32_t index = buckets_[BucketOf(start)];
  for (int tries = 0; index != 0 && tries < kMaxTries; ++tries) {
    const Entry& entry = entries_[index - 1];
    if (entry.start == start && Matches(entry)) return entry.id;
    index = entry.next;
  }
  return 0;
}

void StackMemo::Add(const Start& start, const Words& words, uint32_t id) {
  if (!words.usable_) return;
  if (words_.size() + words.size_ > kMaxWords || entries_.size() == kMaxEntries) Clear();
  uint32_t& bucket = buckets_[BucketOf(start)];
  entries_.push_back({start, id, static_cast<uint32_t>(words_.size()), static_cast<uint32_t>(words.size_), bucket});
  words_.insert(words_.end(), words.packed_.begin(), words.packed_.begin() + static_cast<ptrdiff_t>(words.size_));
  bucket = static_cast<uint32_t>(entries_.size());
}

}  // namespace culprit::shim
