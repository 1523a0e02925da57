// One traced process, analysed while it runs.
#pragma once

#include <cstdint>

#include "collector/analysis/process_analysis.h"
#include "collector/launch/program.h"

namespace culprit {

class FollowedProcess {
 public:
  // A process that is not `local` has another machine's clock and pid. It is only read at the end, and never changed.
  FollowedProcess(const fs::path& folder, bool local, const Program& program, SymbolStore& symbols,
                  const AnalysisOptions& options);

  // Takes in a bounded amount of what is new; returns true if that was all.
  bool Advance();

  // Whether it has certainly ended, as of the last Advance. Only then may its last chunks be compacted.
  [[nodiscard]] bool gone() const { return gone_; }
  [[nodiscard]] bool HasFaulted() const { return analysis_.HasFaulted(); }
  [[nodiscard]] uint64_t StuckFor() const { return gone_ ? 0 : analysis_.StuckFor(notes_); }
  [[nodiscard]] uint32_t pid() const { return definitions().process.pid(); }
  [[nodiscard]] bool IsRunning() const;

  void NoteHangTimeout(uint64_t timeout_ns);

  // The findings so far.
  Report Snapshot();

  // Reads the rest, whether or not the process has ended, and gives the last word on it.
  Report Finish();

 private:
  [[nodiscard]] const Definitions& definitions() const { return analysis_.reader().definitions(); }
  [[nodiscard]] const fs::path& folder() const { return analysis_.reader().folder(); }
  [[nodiscard]] bool IsTheProgram() const;
  [[nodiscard]] bool HasEnded();
  void Watch();
  void NoteFault();
  void SaveNotes();

  const Program& program_;
  bool local_;
  ProcessAnalysis analysis_;
  pb::Notes notes_;
  uint64_t notes_saved_ns_ = 0;
  bool seen_running_ = false;
  bool gone_ = false;
  bool fault_noted_ = false;
};

}  // namespace culprit
