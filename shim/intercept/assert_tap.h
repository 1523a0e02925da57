#pragma once

namespace culprit::shim {

// The driver tells what a failed device assert said only by printing it. This routes the driver's own calls to fprintf
// and vfprintf, and nobody else's, through a function that copies the first such message into the trace.
void TapDeviceAsserts(void* driver_library);

}  // namespace culprit::shim
