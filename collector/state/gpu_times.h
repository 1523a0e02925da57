// Matches the true times of work, which arrive late, with their calls, and finds the GPU's idle time after each wait.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <unordered_map>

#include "collector/ingest/call.h"

namespace culprit {

class GpuTimes {
 public:
  struct Gap {
    CallRef wait;
    uint64_t ns = 0;
  };
  using Gaps = std::map<std::pair<uint64_t, const pb::Api*>, Gap>;  // by the waiting call's stack and API

  void Enqueue(const Call& call, uint32_t device);
  void NoteWait(const Call& call, uint32_t device) { waits_[device] = call; }

  // Returns the number of the work's call, or zero if that is not known.
  uint64_t Add(uint32_t correlation, uint64_t start, uint64_t end);

  [[nodiscard]] Gaps IdleAfterWaits() const;

 private:
  struct Span {
    uint32_t correlation;
    uint32_t device;
    uint64_t call;
    std::optional<CallRef> wait;  // this was the first work enqueued after that call returned
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
  };

  struct Totals {
    std::map<uint32_t, uint64_t> busy_until;  // by device
    Gaps gaps;

    void Add(const Span& span);
  };

  std::deque<Span> recent_;
  std::unordered_map<uint32_t, Span*> by_correlation_;
  std::map<uint32_t, CallRef> waits_;  // by device
  Totals totals_;
};

}  // namespace culprit
