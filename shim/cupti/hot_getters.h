// Switches a runtime getter's callback off once a shared runtime's wrappers have passed many on. A wrapper still sees
// each failure there. In a static runtime only the callback sees an error being read, so a failure brings it back.
// The driver's descriptions of errors tell nothing until a call has failed, and are recorded for good from then on.
#pragma once

#include "shim/api/api.h"

namespace culprit::shim {

// From the wrapper of a getter that is still recorded, before the call.
void CountGetter(const Api& api);

// Once a call's failure has been recorded, and before that call returns.
void RestoreErrorChecks(const Api& failed);

}  // namespace culprit::shim
