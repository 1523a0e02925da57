// What a program's file says about whether the shim can get into it.
#pragma once

#include <string>

namespace culprit {

// Why the loader will not preload the shim into this command's program, and what to do; empty if it will.
std::string WhyUntraceable(const std::string& command);

// Why exec failed with this errno, in the user's terms.
std::string WhyNotStarted(const std::string& command, int error);

}  // namespace culprit
