// The loop that reads processes in turns, for `culprit run` and for a report on a trace that is still growing.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collector/follow/followed_process.h"

namespace culprit {

class Follower {
 public:
  struct Callbacks {
    // A process has had its turn. Without `caught_up` more is waiting to be read, or it has been concluded.
    std::function<void(FollowedProcess&, bool caught_up)> on_turn;
    // With this, one process's analysis may fail, for want of memory say, without taking the others' with it.
    std::function<void(const fs::path&, const std::exception&)> on_failure;
  };

  explicit Follower(Callbacks callbacks = {}) : callbacks_(std::move(callbacks)) {}

  void Add(std::unique_ptr<FollowedProcess> process);

  // Gives each process a turn for as long as `goes_on`, which is asked before each round and may add more. Those that
  // end are concluded at once. When there is nothing to read, it calls `rest`.
  void FollowWhile(const std::function<bool()>& goes_on, const std::function<void()>& rest);

  // Concludes the rest, and gives up the reports of all, in the order of their folders' names.
  std::vector<Report> Finish();

 private:
  template <typename Step>
  void ForEachProcess(Step step);
  void Conclude(FollowedProcess& process);

  Callbacks callbacks_;
  std::map<fs::path, std::unique_ptr<FollowedProcess>> processes_;
  std::map<fs::path, Report> reports_;
};

}  // namespace culprit
