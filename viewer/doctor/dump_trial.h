// Driver 580.178 gives up GPU dumps in a process where CUPTI 13 has a subscriber, and only says so on standard error.
#pragma once

#include <string>

namespace culprit::doctor {

// Tries it, on the self-test's program. The process must have one thread.
bool DriverRefusesDumpBesideCupti(const std::string& cupti);

}  // namespace culprit::doctor
