// Runs a program under the shim and follows its trace.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collector/checks/options.h"
#include "collector/ingest/files.h"
#include "collector/report/report.h"

namespace culprit {

struct LaunchOptions {
  std::vector<std::string> command;
  std::string output;  // the trace's name, as protocol::IdentifyRun takes it
  AnalysisOptions analysis;
  std::optional<uint32_t> marker_interval;  // a marker after every Nth launch; zero: none
  uint32_t graph_marker_interval = 0;
  bool progress_words = true;
  bool fault_report = true;
  bool tensors = true;
  bool gpu_dump = false;
  bool all_calls = false;
  bool gpu_times = false;
  std::optional<uint64_t> max_size;  // bytes on disk for each process; zero: no limit
  uint64_t hang_timeout_ns = 0;      // zero: never
  // How long to wait for children that outlive the program. Without it, only those in the trace count, briefly.
  std::optional<uint64_t> children_timeout_ns;
  std::string cupti;  // the library to use

  // Called once, at the first device fault, while the program may still be running.
  std::function<void(const Report&, const fs::path& trace)> on_first_fault;
  // The program has ended, and what is left of its trace is about to be analysed.
  std::function<void()> on_program_end;
  // Something that the user should know now, in one line.
  std::function<void(const std::string&)> on_notice;
};

struct LaunchResult {
  int status = 0;  // the program's, as a shell gives it; 126 or 127 if it could not be run
  fs::path trace;  // empty if it could not be run
  Report report;
  bool interrupted = false;  // by Ctrl-C, of which the launcher should die too
};

// Throws Problem if culprit cannot do its job; the program has then not been started.
LaunchResult LaunchProgram(const LaunchOptions& options);

}  // namespace culprit
