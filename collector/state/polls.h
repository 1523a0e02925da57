// Threads that keep asking whether work has finished, which is waiting too.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "collector/ingest/call.h"

namespace culprit {

class Polls {
 public:
  void OnExit(const Call& call) {
    if (call.traits().query && call.fields.result() == protocol::kNotReady) {
      const auto [entry, is_new] = polls_.try_emplace(call.thread);
      if (is_new || call.entered - entry->second.last > kGapNs) entry->second.first = call;
      entry->second.last = call.exited;
    } else if (!polls_.empty() && (call.traits().query || call.IsWork() || call.IsSync())) {
      polls_.erase(call.thread);
    }
  }

  void OnThreadEnd(uint32_t thread) { polls_.erase(thread); }

  // The first question of each thread that was still asking at this time.
  [[nodiscard]] std::vector<const Call*> At(uint64_t time) const {
    std::vector<const Call*> calls;
    for (const auto& [thread, poll] : polls_) {
      if (poll.last + kGapNs > time) calls.push_back(&poll.first);
    }
    return calls;
  }

 private:
  // A thread whose last question is older than this has stopped asking.
  static constexpr uint64_t kGapNs = 1'500'000'000;

  struct Poll {
    Call first;
    uint64_t last = 0;
  };

  std::map<uint32_t, Poll> polls_;  // by thread
};

}  // namespace culprit
