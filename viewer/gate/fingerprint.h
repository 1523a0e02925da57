// A finding's identity as a short text, for CI services.
#pragma once

#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// One for each finding. Findings that differ in nothing but their line are numbered in the order of their lines.
std::vector<std::string> Fingerprints(const std::vector<Finding>& findings);

}  // namespace culprit
