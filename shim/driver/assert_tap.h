#pragma once

#include <cstdint>
#include <string_view>

namespace culprit::shim {

using AssertReceiver = void (*)(std::string_view line);

struct AssertedCondition {
  std::string_view file;
  uint32_t line = 0;
  std::string_view expression;
};

// Of a line that a receiver was given: "FILE:LINE: FUNCTION: block: [..], thread: [..] Assertion `EXPRESSION` failed."
AssertedCondition ConditionOf(std::string_view line);

// The driver tells what a failed device assert said only by printing it. This routes the driver's own calls to fprintf
// and vfprintf, and nobody else's, through a function that hands the first such message to `on_assert`.
void TapDeviceAsserts(void* driver_library, AssertReceiver on_assert);

}  // namespace culprit::shim
