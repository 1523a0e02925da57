#pragma once

#include <string_view>

namespace culprit::shim {

using AssertReceiver = void (*)(std::string_view text);

// The driver tells what a failed device assert said only by printing it. This routes the driver's own calls to fprintf
// and vfprintf, and nobody else's, through a function that hands the first such message to `on_assert`.
void TapDeviceAsserts(void* driver_library, AssertReceiver on_assert);

}  // namespace culprit::shim
