// True kernel and copy times, from CUPTI's activity records. Only on request: CUPTI starts a thread for them, and
// another user of activity records in the process takes them over.
#pragma once

#include "shim/cupti/library.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

void StartGpuTimes(const CuptiLibrary& cupti, Definitions& definitions);

// These do nothing unless GPU times were started.
void FlushGpuTimes();
void FlushGpuTimesAtFault();
void FlushGpuTimesAtExit();  // call it once the driver has started, so that its own exit handlers run later

}  // namespace culprit::shim
