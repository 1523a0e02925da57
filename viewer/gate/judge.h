// Holds a report against a project's rules.
#pragma once

#include <string>
#include <vector>

#include "viewer/gate/settings.h"
#include "viewer/gate/verdict.h"

namespace culprit {

enum class Scope : uint8_t {
  kRun,
  // One test. What only its suite can show is not judged: that CUDA was used at all, that a suppression is unused, that
  // a no-sync range was reached, that a finding of the baseline is gone.
  kTest,
  // A suite whose tests have each been judged, perhaps by rules of their own, so that no finding fails it again.
  kSuite,
};

struct Rules {
  Settings settings;
  std::vector<Finding> baseline;
  Scope scope = Scope::kRun;
};

Verdict Judge(Report report, const Rules& rules);

}  // namespace culprit
