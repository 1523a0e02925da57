#include "collector/state/gpu_times.h"

#include <algorithm>

namespace culprit {
namespace {

// Times are flushed several times a second, so those of older work have arrived.
constexpr size_t kRecentSpans = 200'000;

}  // namespace

void GpuTimes::Totals::Add(const Span& span) {
  uint64_t& until = busy_until[span.device];
  if (span.end == 0) return;
  if (span.wait && until != 0) {
    Gap& gap = gaps.try_emplace({span.wait->stack.Key(), span.wait->api}, Gap{*span.wait}).first->second;
    gap.ns += span.start > until ? span.start - until : 0;
  }
  until = std::max(until, span.end);
}

void GpuTimes::Enqueue(const Call& call, uint32_t device) {
  Span& span = recent_.emplace_back(Span{call.fields.correlation(), device, call.number});
  if (auto wait = waits_.extract(device)) span.wait = wait.mapped();
  by_correlation_[span.correlation] = &span;
  if (recent_.size() <= kRecentSpans) return;
  totals_.Add(recent_.front());
  by_correlation_.erase(recent_.front().correlation);
  recent_.pop_front();
}

uint64_t GpuTimes::Add(uint32_t correlation, uint64_t start, uint64_t end) {
  const auto found = by_correlation_.find(correlation);
  if (found == by_correlation_.end()) return 0;
  Span& span = *found->second;
  span.start = std::min(span.start, start);
  span.end = std::max(span.end, end);
  return span.call;
}

GpuTimes::Gaps GpuTimes::IdleAfterWaits() const {
  Totals totals = totals_;
  for (const Span& span : recent_) totals.Add(span);
  return totals.gaps;
}

}  // namespace culprit
