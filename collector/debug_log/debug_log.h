// The log of what culprit itself did. It is off unless it is started.
#pragma once

#include <string>
#include <string_view>

namespace culprit {

// Appends to this file, or for "-" writes to standard error. On failure returns false, with errno set. No other thread
// may be logging yet.
bool StartDebugLog(const std::string& file);

// One line, from any thread.
void DebugLog(std::string_view text);

}  // namespace culprit
