// The NVTX ranges that are open: the process's, and inside those each thread's own.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "collector/ingest/call.h"

namespace culprit {

class OpenRanges {
 public:
  // For the process, and for each thread. Beyond it the oldest is dropped, as in a program that never closes its
  // ranges.
  static constexpr size_t kMaxOpen = 1024;

  struct OfThread {
    std::deque<std::pair<uint64_t, Range>> stack;     // with the domain
    std::vector<std::shared_ptr<const Range>> chain;  // as last given out, outermost first
    uint64_t version = 0;
  };

  void Start(OfThread& thread, const pb::Range& range);
  void End(OfThread& thread, const pb::Range& range);

  // Null if none is open.
  const std::shared_ptr<const Range>& Innermost(OfThread& thread) const {
    if (thread.version != version_) Rechain(thread);
    return thread.chain.empty() ? none_ : thread.chain.back();
  }

  [[nodiscard]] uint64_t dropped() const { return dropped_; }

 private:
  void Rechain(OfThread& thread) const;

  std::map<uint64_t, Range> of_process_;  // by id
  uint64_t opened_ = 0;
  uint64_t dropped_ = 0;
  uint64_t version_ = 1;
  std::shared_ptr<const Range> none_;
};

}  // namespace culprit
