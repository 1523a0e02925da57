#pragma once

#include <string>

namespace culprit::shim {

// After it has written a GPU dump, the driver sometimes lets the faulting work pass for a success. Called when a wait
// has succeeded, this ends the process if a dump exists, rather than let it go on with results that were never
// computed.
void EndIfFaultWasSwallowed(const std::string& trace_folder);

}  // namespace culprit::shim
