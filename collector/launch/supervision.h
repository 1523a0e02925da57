// What a launcher does while its program runs: it finds its own processes in a trace that it may share with other
// launchers, has them followed, and acts on a fault or a hang.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collector/follow/follower.h"
#include "collector/launch/children.h"
#include "collector/launch/launch.h"
#include "collector/launch/program.h"

namespace culprit {

class Supervision final : private Launcher {
 public:
  Supervision(const LaunchOptions& options, fs::path trace, std::string launcher, Program& program,
              Announcements& announcements);

  // Returns once the program has ended, and its children have too or have been given up on.
  Report Run();

 private:
  [[nodiscard]] bool IsProgram(uint32_t pid) const override { return pid == static_cast<uint32_t>(program_.pid()); }
  [[nodiscard]] std::optional<bool> IsAlive(const fs::path& folder) const override {
    return announcements_.IsAlive(folder);
  }
  [[nodiscard]] std::optional<int> WaitStatus(const fs::path& folder, uint32_t pid) const override;
  [[nodiscard]] bool IsJobEnded() const override;

  bool GoesOn();
  bool WaitsForChildren();
  void AddLingerers(std::vector<Caveat>& caveats);
  void Rest();
  void Discover(bool last);
  void ReportFirstFault(FollowedProcess& process);
  void EndIfStuck(FollowedProcess& process);
  void EndIfSilent();
  void End(const std::string& reason);
  void SignalAll(int number);
  [[nodiscard]] bool AnyRunning() const;
  void Notify(const std::string& text) const;

  const LaunchOptions& options_;
  fs::path trace_;
  std::string launcher_;
  Program& program_;
  Announcements& announcements_;
  Children children_;
  SymbolStore symbols_;
  Following following_;
  Follower follower_;
  std::map<fs::path, pb::Process> own_;
  std::set<fs::path> others_;  // another launcher's
  std::vector<Caveat> failures_;
  std::map<fs::path, FollowedProcess*> ranks_;  // that are running; null while one has calls yet to be read
  bool fault_reported_ = false;
  bool ending_ = false;  // for a hang
  std::optional<uint64_t> kill_at_;
  std::optional<uint64_t> waiting_since_ns_;  // for children
  bool wait_announced_ = false;
};

}  // namespace culprit
