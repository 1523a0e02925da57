#include "shim/retention/live_blocks.h"

#include <algorithm>

namespace culprit::shim {

uint64_t LiveBlocks::Add(const Block& block, uint32_t tid) {
  const std::lock_guard lock(mutex_);
  const Entry entry{block, protocol::ClockNs(), tid};
  if (spare_.empty()) {
    entries_[KeyOf(block)] = entry;
  } else {
    spare_.back().key() = KeyOf(block);
    entries_.insert(std::move(spare_.back())).position->second = entry;
    spare_.pop_back();
  }
  return entry.time;
}

uint64_t LiveBlocks::Remove(const Block& block) {
  const std::lock_guard lock(mutex_);
  if (Entries::node_type node = entries_.extract(KeyOf(block))) spare_.push_back(std::move(node));
  return protocol::ClockNs();
}

uint64_t LiveBlocks::WriteAfter(RetainedCalls& calls, Lane& lane) {
  const std::lock_guard lock(mutex_);
  const uint64_t time = calls.WriteTo(lane);
  std::vector<const Entry*> oldest_first;
  oldest_first.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) oldest_first.push_back(&entry);
  std::ranges::sort(oldest_first, {}, &Entry::time);
  for (const Entry* entry : oldest_first) {
    if (entry->tid != lane.tid()) lane.BeginThread(entry->tid);
    lane.WriteTimed(wire::Record::kBlockMade, entry->time, 0, [&](Encoder& out) { entry->block.Write(out); });
  }
  return time;
}

}  // namespace culprit::shim
