// Recognises a finding in another run, after lines have moved, the program was rebuilt or the checkout is elsewhere.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// One for each finding. Findings that differ in nothing but their line are numbered in the order of their lines.
std::vector<std::string> Fingerprints(const std::vector<Finding>& findings);

// For each finding of `now`, the index of its counterpart in `before`. No counterpart is given twice.
std::vector<std::optional<size_t>> Counterparts(const std::vector<Finding>& before, const std::vector<Finding>& now);

// The site with only what fingerprints read, in a form that they read the same.
Frame DurableSite(const Frame& site);

}  // namespace culprit
