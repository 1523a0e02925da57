#include "collector/follow/follower.h"

#include <utility>

namespace culprit {

void Follower::Add(std::unique_ptr<FollowedProcess> process) {
  const fs::path folder = process->folder();
  processes_[folder] = std::move(process);
}

// Lets go of each process as soon as it is concluded.
template <typename Step>
void Follower::ForEachProcess(Step step) {
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    bool over = true;
    try {
      step(*entry->second);
      over = reports_.contains(entry->first);
    } catch (const std::exception& error) {
      if (!callbacks_.on_failure) throw;
      entry->second.reset();
      callbacks_.on_failure(entry->first, error);
    }
    entry = over ? processes_.erase(entry) : std::next(entry);
  }
}

void Follower::Conclude(FollowedProcess& process) {
  reports_.emplace(process.folder(), process.Finish());
  if (callbacks_.on_turn) callbacks_.on_turn(process, /*caught_up=*/false);
}

void Follower::FollowWhile(const std::function<bool()>& goes_on, const std::function<void()>& rest) {
  while (goes_on()) {
    bool idle = true;
    ForEachProcess([&](FollowedProcess& process) {
      const bool caught_up = process.Advance();
      idle = idle && caught_up;
      if (callbacks_.on_turn) callbacks_.on_turn(process, caught_up);
      if (caught_up && process.gone()) Conclude(process);
    });
    if (idle) rest();
  }
}

std::vector<Report> Follower::Finish() {
  ForEachProcess([this](FollowedProcess& process) { Conclude(process); });
  std::vector<Report> parts;
  parts.reserve(reports_.size());
  for (auto& [folder, report] : std::exchange(reports_, {})) parts.push_back(std::move(report));
  return parts;
}

}  // namespace culprit
