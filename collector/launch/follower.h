// Follows the processes that one launcher started, in a trace that it may share with others.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "collector/launch/followed_process.h"
#include "collector/launch/launch.h"

namespace culprit {

class Follower {
 public:
  Follower(const LaunchOptions& options, fs::path trace, std::string launcher, Program& program)
      : options_(options), trace_(std::move(trace)), launcher_(std::move(launcher)), program_(program) {}

  // Returns once the program has ended.
  Report Run();

 private:
  struct Entry {
    pb::Process identity;
    std::unique_ptr<FollowedProcess> process;  // null once it is concluded
    std::optional<Report> report;
  };

  bool Turn();
  void Discover(bool last);
  template <typename Step>
  void Guarded(const fs::path& folder, Entry& entry, Step step);
  void ReportFirstFault(FollowedProcess& process);
  void EndIfStuck(FollowedProcess& process);
  void SignalAll(int number);
  [[nodiscard]] bool AnyRunning() const;
  void Notify(const std::string& text) const;

  const LaunchOptions& options_;
  fs::path trace_;
  std::string launcher_;
  Program& program_;
  SymbolStore symbols_;
  std::map<fs::path, Entry> entries_;
  std::set<fs::path> others_;  // another launcher's
  std::vector<std::string> failures_;
  bool fault_reported_ = false;
  bool ending_ = false;  // for a hang
  std::optional<uint64_t> kill_at_;
};

}  // namespace culprit
