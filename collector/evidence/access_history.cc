#include "collector/evidence/access_history.h"

#include "collector/state/object.h"

namespace culprit {

AccessHistory::Runs::iterator AccessHistory::CutAt(uint64_t allocation, uint64_t address) {
  const auto next = runs_.lower_bound({allocation, address});
  if (next == runs_.begin()) return next;
  auto& [key, run] = *std::prev(next);
  if (key.first != allocation || run.end <= address) return next;
  const auto rest = runs_.emplace_hint(next, std::pair(allocation, address), run);
  run.end = address;
  return rest;
}

std::optional<Access> AccessHistory::Add(uint64_t allocation, const Access& access, const Stream& stream,
                                         const GpuProgress& progress) {
  constexpr uint64_t kFew = 1024;
  if (++added_ > 2 * kept_ + kFew) DropAwaited(progress);
  const Extent& extent = access.extent;
  const uint64_t end = Object{.handle = extent.address, .bytes = extent.span > extent.bytes ? 1 : extent.bytes}.end();
  std::shared_ptr<const Access> conflict;
  const auto compare = [&](ByStream& earlier) {
    std::erase_if(earlier, [&](const auto& entry) {
      const Order order = progress.OrderOf(entry.second->point, &stream);
      if (order == Order::kUnordered && (conflict == nullptr || conflict->call.number < entry.second->call.number)) {
        conflict = entry.second;
      }
      return order == Order::kBefore && extent.written;
    });
  };

  const auto kept = std::make_shared<const Access>(access);
  auto at = CutAt(allocation, extent.address);
  for (uint64_t address = extent.address; address < end;) {
    const uint64_t next = at != runs_.end() && at->first.first == allocation ? std::min(at->first.second, end) : end;
    if (next > address) {
      at = runs_.emplace_hint(at, std::pair(allocation, address), Run{next});
    } else if (at->second.end > end) {
      CutAt(allocation, end);
    }
    Run& run = at->second;
    compare(run.writes);
    if (extent.written) compare(run.reads);
    (extent.written ? run.writes : run.reads)[stream.id] = kept;
    address = run.end;
    // A write over many small runs makes them one.
    Run* before = at != runs_.begin() && at->first.second > extent.address ? &std::prev(at)->second : nullptr;
    if (before != nullptr && before->writes == run.writes && before->reads == run.reads) {
      before->end = run.end;
      at = runs_.erase(at);
    } else {
      ++at;
    }
  }
  return conflict != nullptr ? std::optional(*conflict) : std::nullopt;
}

void AccessHistory::DropAwaited(const GpuProgress& progress) {
  const auto awaited = [&](const auto& entry) {
    return progress.OrderOf(entry.second->point, nullptr) == Order::kBefore;
  };
  added_ = kept_ = 0;
  for (auto at = runs_.begin(); at != runs_.end();) {
    Run& run = at->second;
    std::erase_if(run.writes, awaited);
    std::erase_if(run.reads, awaited);
    kept_ += run.writes.size() + run.reads.size();
    at = run.writes.empty() && run.reads.empty() ? runs_.erase(at) : std::next(at);
  }
}

}  // namespace culprit
