#include "shim/retention/live_blocks.h"

#include <algorithm>
#include <utility>

namespace culprit::shim {

[[gnu::hot]] size_t LiveBlocks::Find(const Block& block) {
  for (size_t at = Home(block);; at = (at + 1) & (entries_.size() - 1)) {
    const Entry& entry = entries_[at];
    if (entry.time == 0 || (entry.block.address == block.address && entry.block.described == block.described))
      return at;
  }
}

[[gnu::hot]] uint64_t LiveBlocks::Add(const Block& block, uint32_t tid) {
  const std::lock_guard lock(mutex_);
  if (2 * live_ >= entries_.size()) [[unlikely]] {
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.time != 0) entries_[Find(entry.block)] = entry;
    }
    start_ = reinterpret_cast<uintptr_t>(entries_.data());
    mask_ = entries_.size() - 1;
  }
  Entry& entry = entries_[Find(block)];
  if (entry.time == 0) ++live_;
  entry = {block, protocol::ClockNs(), tid};
  return entry.time;
}

[[gnu::hot]] uint64_t LiveBlocks::Remove(const Block& block) {
  const std::lock_guard lock(mutex_);
  const size_t mask = entries_.size() - 1;
  size_t gap = Find(block);
  if (entries_[gap].time != 0) --live_;
  // An entry that was pushed past the gap moves back into it.
  for (size_t at = (gap + 1) & mask; entries_[at].time != 0; at = (at + 1) & mask) {
    if (((at - Home(entries_[at].block)) & mask) >= ((at - gap) & mask))
      entries_[std::exchange(gap, at)] = entries_[at];
  }
  entries_[gap].time = 0;
  return protocol::ClockNs();
}

uint64_t LiveBlocks::WriteAfter(RetainedCalls& calls, Lane& lane) {
  const std::lock_guard lock(mutex_);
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
