// One traced process, analysed while it runs or after it has ended.
#pragma once

#include <cstdint>
#include <optional>

#include "collector/analysis/process_analysis.h"

namespace culprit {

// Whoever started the run's first process.
class Parent {
 public:
  virtual ~Parent() = default;
  [[nodiscard]] virtual pid_t pid() const = 0;  // of that process

  // As waitpid gives it; nothing while the process runs.
  [[nodiscard]] virtual std::optional<int> WaitStatus() const = 0;
};

// What all the processes of a run are followed with. It must outlive them.
struct Following {
  const AnalysisOptions& options;
  SymbolStore& symbols;
  // Only the launcher, which is the parent, adds to a trace and compacts it. Anybody else just reads.
  const Parent* launcher = nullptr;
  Observer* observer = nullptr;
};

class FollowedProcess {
 public:
  // Takes a first look at its progress, and reads none of its calls yet. `index` is its place in the report.
  FollowedProcess(const fs::path& folder, const pb::Process& identity, const Following& following, size_t index);

  // Takes in what is new; returns true if that was all. A launcher takes a bounded amount, so that it can take turns.
  bool Advance();

  // Whether it has certainly ended, as of the last Advance. Only then may its last chunks be compacted.
  [[nodiscard]] bool gone() const { return gone_; }
  [[nodiscard]] bool HasFaulted() const { return analysis_.HasFaulted(); }
  [[nodiscard]] uint64_t StuckFor() const { return gone_ ? 0 : analysis_.StuckFor(notes_); }
  [[nodiscard]] uint32_t pid() const { return definitions().process.pid(); }
  [[nodiscard]] const fs::path& folder() const { return analysis_.reader().folder(); }

  // Whether a thread has long been waiting, and the markers have not been watched long enough to tell a stuck stream
  // from a slow one.
  [[nodiscard]] bool NeedsLongerWatch() const;

  void NoteHangTimeout(uint64_t timeout_ns);

  // The findings so far.
  Report Snapshot();

  // Reads the rest, whether or not the process has ended, and gives the last word on it.
  Report Finish();

 private:
  [[nodiscard]] const Definitions& definitions() const { return analysis_.reader().definitions(); }
  [[nodiscard]] bool IsRunning() const;
  [[nodiscard]] bool IsTheProgram() const;
  [[nodiscard]] bool HasEnded();
  [[nodiscard]] bool HasWaitedFor(uint64_t ns) const;
  void Watch();
  bool Read(uint64_t budget);
  void LogChanges(bool caught_up);
  void NoteFault();
  void NoteEnding();
  void SaveNotes();

  const Following& following_;
  bool local_;  // otherwise it has another machine's clock and pid, and is only read at the end
  bool owned_;  // its folder is ours to change
  ProcessAnalysis analysis_;
  pb::Notes notes_;
  uint64_t notes_saved_ns_ = 0;
  uint64_t watched_since_ns_ = 0;  // zero if a launcher was watching before us
  uint64_t lag_logged_ns_ = 0;
  std::string logged_sources_;
  bool seen_running_ = false;
  bool gone_ = false;
  bool fault_noted_ = false;
};

}  // namespace culprit
