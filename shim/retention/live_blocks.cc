#include "shim/retention/live_blocks.h"

#include <algorithm>
#include <span>
#include <utility>

namespace culprit::shim {

size_t LiveBlocks::Find(const Block& block) {
  for (size_t at = Home(block);; at = (at + 1) & (entries_.size() - 1)) {
    const Entry& entry = entries_[at];
    if (entry.time == 0 || (entry.block.address == block.address && entry.block.described == block.described))
      return at;
  }
}

void LiveBlocks::Add(const Entry& made) {
  if (2 * live_ >= entries_.size()) [[unlikely]] {
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.time != 0) entries_[Find(entry.block)] = entry;
    }
  }
  Entry& entry = entries_[Find(made.block)];
  if (entry.time == 0) ++live_;
  entry = made;
}

void LiveBlocks::Remove(const Block& block) {
  const size_t mask = entries_.size() - 1;
  size_t gap = Find(block);
  if (entries_[gap].time != 0) --live_;
  // An entry that was pushed past the gap moves back into it.
  for (size_t at = (gap + 1) & mask; entries_[at].time != 0; at = (at + 1) & mask) {
    if (((at - Home(entries_[at].block)) & mask) >= ((at - gap) & mask))
      entries_[std::exchange(gap, at)] = entries_[at];
  }
  entries_[gap].time = 0;
}

[[gnu::noinline]] void LiveBlocks::ApplyChanges() {
  const std::span changes(changes_.data(), std::exchange(waiting_, 0));
  for (const Entry& change : changes) __builtin_prefetch(&entries_[Home(change.block)], 1);
  for (const Entry& change : changes) change.freed ? Remove(change.block) : Add(change);
}

[[gnu::hot]] uint64_t LiveBlocks::Change(const Block& block, uint32_t tid, bool freed) {
  const std::lock_guard lock(mutex_);
  if (waiting_ == changes_.size()) [[unlikely]]
    ApplyChanges();
  const uint64_t time = protocol::ClockNs();
  changes_[waiting_++] = {block, time, tid, freed};
  return time;
}

uint64_t LiveBlocks::WriteAfter(RetainedCalls& calls, Lane& lane) {
  const std::lock_guard lock(mutex_);
  ApplyChanges();
  const uint64_t time = calls.WriteTo(lane);
  std::vector<const Entry*> oldest_first;
  oldest_first.reserve(live_);
  for (const Entry& entry : entries_) {
    if (entry.time != 0) oldest_first.push_back(&entry);
  }
  std::ranges::sort(oldest_first, {}, &Entry::time);
  for (const Entry* entry : oldest_first) {
    if (entry->tid != lane.tid()) lane.BeginThread(entry->tid);
    lane.WriteTimed(wire::Record::kBlockMade, entry->time, 0, [&](Encoder& out) { entry->block.Write(out); });
  }
  return time;
}

}  // namespace culprit::shim
