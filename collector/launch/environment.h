// The environment that puts a program under the shim.
#pragma once

#include <string>
#include <vector>

#include "collector/launch/launch.h"
#include "shim/protocol/run.h"

namespace culprit {

// The libculprit.so that belongs to this executable. Throws Problem if it is missing or cannot be preloaded.
fs::path FindShim();

// This process's environment, as NAME=VALUE, with the shim's instructions added.
std::vector<std::string> TracingEnvironment(const LaunchOptions& options, const fs::path& shim,
                                            const protocol::Run& run, const std::string& launcher);

}  // namespace culprit
