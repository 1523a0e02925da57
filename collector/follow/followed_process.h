// One traced process, analysed while it runs or after it has ended.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "collector/analysis/process_analysis.h"

namespace culprit {

// What the `culprit run` that started a run's processes knows of them.
class Launcher {
 public:
  virtual ~Launcher() = default;
  [[nodiscard]] virtual bool IsProgram(uint32_t pid) const = 0;

  // These give nothing where it does not know. A status is as waitpid gives it.
  [[nodiscard]] virtual std::optional<bool> IsAlive(const fs::path& folder) const = 0;
  [[nodiscard]] virtual std::optional<int> WaitStatus(const fs::path& folder, uint32_t pid) const = 0;

  // Whether the job has had a signal that ends it, which its processes will have had too.
  [[nodiscard]] virtual bool IsJobEnded() const = 0;
};

// What all the processes of a run are followed with. It must outlive them.
struct Following {
  const AnalysisOptions& options;
  SymbolStore& symbols;
  // Only the launcher adds to a trace and compacts it. Anybody else just reads.
  const Launcher* launcher = nullptr;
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
  [[nodiscard]] bool HasFaulted() const { return analysis_->HasFaulted(); }
  [[nodiscard]] uint64_t StuckFor() const { return gone_ ? 0 : analysis_->StuckFor(notes_); }
  [[nodiscard]] uint64_t SilentFor() const { return analysis_->SilentFor(notes_); }
  [[nodiscard]] bool IsRank() const { return definitions().process.has_rank(); }
  [[nodiscard]] uint32_t pid() const { return definitions().process.pid(); }
  [[nodiscard]] const fs::path& folder() const { return folder_; }

  // Whether a thread has long been waiting, and the markers have not been watched long enough to tell a stuck stream
  // from a slow one.
  [[nodiscard]] bool NeedsLongerWatch() const;

  void NoteHangTimeout(uint64_t timeout_ns, bool silent = false);

  // The findings so far.
  Report Snapshot();

  // Reads the rest, whether or not the process has ended, and gives the last word on it.
  Report Finish();

 private:
  [[nodiscard]] const Definitions& definitions() const { return analysis_->reader().definitions(); }
  [[nodiscard]] bool IsRunning() const;
  [[nodiscard]] bool HasEnded();
  [[nodiscard]] bool HasWaitedFor(uint64_t ns) const;
  void Watch();
  void StartAnalysis();
  bool Read(uint64_t budget);
  Report ConcludeRest();
  void LogChanges(bool caught_up);
  void NoteFault();
  void NoteEnding();
  void SaveNotes();

  const Following& following_;
  bool local_;  // otherwise it has another machine's clock and pid, and is only read at the end
  bool owned_;  // its folder is ours to change
  fs::path folder_;
  size_t index_;
  std::unique_ptr<ProcessAnalysis> analysis_;
  std::optional<Report> earlier_;  // on the calls before a gap that the size limit has made
  pb::Notes notes_;
  uint64_t notes_saved_ns_ = 0;
  uint64_t watched_since_ns_ = 0;  // zero if a launcher was watching before us
  uint64_t lag_logged_ns_ = 0;
  std::string logged_sources_;
  bool seen_running_ = false;
  bool is_go_ = false;
  bool gone_ = false;
  bool fault_noted_ = false;
};

}  // namespace culprit
