#include "shim/stacks/memo.h"

#include "shim/containers/intern_table.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxSteps = size_t{256} << 10;  // at most half a MiB a thread
constexpr size_t kMaxEntries = 4096;
constexpr int kMaxTries = 24;

}  // namespace

// Every address was once in a frame above this same `sp`, so it is still part of the thread's stack.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] uint64_t StackMemo::HashNow(const Entry& entry) const {
  constexpr uint64_t kFactor = 0x9e3779b97f4a7c15;
  const auto* at = reinterpret_cast<const uint64_t*>(entry.start.sp);
  const int16_t* step = steps_.data() + entry.first_step;
  uint64_t even = entry.steps % 2 != 0 ? *(at += *step++) : 0;  // two chains, which are computed side by side
  uint64_t odd = 0;
  for (uint32_t pairs = entry.steps / 2; pairs > 0; --pairs) {
    even = even * kFactor + *(at += *step++);
    odd = odd * kFactor + *(at += *step++);
  }
  return MixHash(MixHash(0, even), odd);
}

bool StackMemo::Matches(uint32_t link, const Start& start) const {
  const Entry& entry = entries_[link - 1];
  return entry.start == start && HashNow(entry) == entry.hash;
}

uint32_t StackMemo::MoveTo(uint32_t link) {
  if (last_ != 0) entries_[last_ - 1].successor = link;
  last_ = link;
  const Entry& entry = entries_[link - 1];
  if (entry.successor != 0) __builtin_prefetch(&entries_[entry.successor - 1]);
  return entry.id;
}

void StackMemo::Clear() {
  buckets_ = {};
  entries_.clear();
  steps_.clear();
  last_ = 0;
}

[[gnu::hot, gnu::flatten]] uint32_t StackMemo::Find(const Start& start, uint32_t generation) {
  if (generation != generation_) [[unlikely]] {
    generation_ = generation;
    Clear();
  }
  const uint32_t expected = last_ != 0 ? entries_[last_ - 1].successor : 0;
  if (expected != 0 && Matches(expected, start)) [[likely]]
    return MoveTo(expected);
  uint32_t link = buckets_[BucketOf(start)];
  for (int tries = 0; link != 0 && tries < kMaxTries; ++tries, link = entries_[link - 1].next) {
    if (link != expected && Matches(link, start)) return MoveTo(link);
  }
  return 0;
}

void StackMemo::Add(const Start& start, const Words& words, uint32_t id) {
  if (!words.usable_) return;
  if (steps_.size() + words.size_ > kMaxSteps || entries_.size() == kMaxEntries) Clear();
  uint32_t& bucket = buckets_[BucketOf(start)];
  entries_.push_back({start, 0, id, static_cast<uint32_t>(steps_.size()), static_cast<uint32_t>(words.size_), bucket});
  steps_.insert(steps_.end(), words.steps_.begin(), words.steps_.begin() + static_cast<ptrdiff_t>(words.size_));
  entries_.back().hash = HashNow(entries_.back());
  MoveTo(bucket = static_cast<uint32_t>(entries_.size()));
}

}  // namespace culprit::shim
