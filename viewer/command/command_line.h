#pragma once

#include <string>
#include <vector>

namespace culprit {

// Runs `culprit ARGUMENTS...` and returns its exit status.
int RunCommandLine(const std::vector<std::string>& arguments);

}  // namespace culprit
