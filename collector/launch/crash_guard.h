// Keeps a crash of the analysis from ending the job.
//
// Whoever waits for the launcher takes its end for the program's, and a container or a scheduler then kills what is
// left. The analysis reads mapped binaries, so rebuilding one during a run is enough to crash it.
#pragma once

#include <vector>

#include "collector/ingest/files.h"
#include "collector/launch/program.h"

namespace culprit {

// While this exists, a crash makes the launcher say so, wait for the program, and exit with its status (125 for 0).
class CrashGuard {
 public:
  CrashGuard(const Program& program, const fs::path& trace);
  ~CrashGuard();
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;

 private:
  static void OnCrash(int number);

  const Program& program_;
  std::string message_;
  std::vector<char> stack_;
};

}  // namespace culprit
