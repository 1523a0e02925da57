// A report, with what the project's rules make of it. This is what every format renders.
#pragma once

#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

struct Ruling {
  bool fails = false;  // this finding fails the job
};

struct Verdict {
  Report report;
  std::vector<Ruling> rulings;       // one for each of the report's findings
  std::vector<std::string> fail_on;  // empty if nothing can fail the job
  bool unproven = false;             // the job fails because the trace cannot vouch for the run
  bool failed = false;
};

}  // namespace culprit
