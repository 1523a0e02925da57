// The work that the GPU has not finished while a host thread has long been waiting for it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "collector/checks/line_up.h"

namespace culprit {

class Hangs : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override;
  void OnThreadEnd(uint32_t thread) override { polls_.erase(thread); }
  void Conclude(const Outcome& outcome, Report& report) const override;

  // For how long, at the watch's time, some thread has waited without any progress of what it waits for.
  [[nodiscard]] uint64_t StuckFor(const std::vector<const Call*>& open_calls, const pb::Watch& watch) const;

 private:
  // A thread that keeps asking whether work has finished is waiting too.
  struct Poll {
    Call first;
    uint64_t last = 0;
  };

  struct Waiter {
    const Call* call;
    uint64_t stuck_ns;
    std::vector<const Stream*> streams;
  };

  [[nodiscard]] std::vector<Waiter> FindWaiters(const std::vector<const Call*>& open_calls,
                                                const pb::Watch& watch) const;
  [[nodiscard]] Progress ProgressAt(const pb::Watch& watch) const;

  std::map<uint32_t, Poll> polls_;  // by thread
};

}  // namespace culprit
