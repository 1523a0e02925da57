#include "collector/state/work.h"

#include <algorithm>

#include "collector/report/invariant.h"

namespace culprit {
namespace {

// Tickets come nearly in order; a larger gap is lost or damaged records.
constexpr uint64_t kMaxGap = 4096;

}  // namespace

void Work::Describe(const Call& from) {
  const pb::Call& fields = from.fields;
  call = from;
  kernel = fields.kernel();
  result = fields.result();
  returned = from.returned;
  shape = {};
  std::copy_n(fields.shape().begin(), std::min<size_t>(fields.shape().size(), shape.size()), shape.begin());
  arguments.assign(fields.arguments().begin(), fields.arguments().end());
  const bool has_memory = from.traits().transfer;
  destination = has_memory ? fields.handle() : 0;
  source = has_memory ? fields.source() : 0;
}

Work* WorkQueue::Claim(uint64_t ticket) {
  if (ticket < end_ || ticket == UINT64_MAX) return Find(ticket);
  if (ticket - end_ > kMaxGap) StartAt(ticket);
  for (; end_ <= ticket; ++end_) {
    if (end_ - first_ == ring_.size()) {
      std::vector<Work> larger(std::max<size_t>(2 * ring_.size(), 2));
      for (uint64_t moved = first_; moved < end_; ++moved)
        larger[moved & (larger.size() - 1)] = std::move(*Find(moved));
      ring_ = std::move(larger);
    }
    Work& work = ring_[end_ & (ring_.size() - 1)];
    work.call.api = nullptr;
    work.ticket = end_;
    work.fence = work.ordinal = 0;
    work.returned = false;
    work.graph = nullptr;
  }
  Invariant(end_ - first_ <= ring_.size());
  return Find(ticket);
}

void WorkQueue::DropThrough(uint64_t ticket) { first_ = std::max(first_, std::min(ticket, end_ - 1) + 1); }

}  // namespace culprit
