// A report, with what the project's rules make of it. This is what every format renders.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "collector/report/report.h"
#include "viewer/gate/callers.h"

namespace culprit {

struct Ruling {
  bool fails = false;  // this finding fails the job
  bool known = false;  // the baseline has it, and it is no more severe and has no new callers
  std::string fingerprint;
  std::optional<Finding> before;         // its counterpart in the baseline
  std::vector<CallerChain> new_callers;  // of a leak that has a counterpart
};

struct Suppressed {
  Finding finding;
  std::string reason;
};

struct UnusedSuppression {
  std::string file;
  uint32_t line = 0;
  std::string reason;
};

struct Verdict {
  Report report;                // without the suppressed findings
  std::vector<Ruling> rulings;  // one for each of the report's findings
  std::vector<Suppressed> suppressed;
  std::vector<UnusedSuppression> unused;
  std::vector<std::string> unchecked_ranges;  // no-sync ranges that the run never got to, past their warm-up
  std::vector<Finding> gone;                  // in the baseline, but not found now

  std::vector<std::string> fail_on;  // empty if no finding can fail the job
  std::string settings_file;
  std::string baseline_file;
  std::filesystem::path root;  // of the project's sources

  bool excused = false;          // one test of a suite, which made no CUDA call
  bool unproven = false;         // the job fails because the trace cannot vouch for the run
  bool unused_fails = false;     // the job fails because of `unused`
  bool unchecked_fails = false;  // the job fails because of `unchecked_ranges`
  bool failed = false;
};

}  // namespace culprit
