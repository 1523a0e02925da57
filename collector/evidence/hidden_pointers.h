// Pointers that a kernel may have although its recorded arguments do not show them.
#pragma once

#include <cstdint>
#include <vector>

#include "collector/evidence/nearness.h"

namespace culprit {

// Each includes the one before.
enum class HiddenPointers : uint8_t {
  kNone,
  kNulls,   // a struct's member, or an argument of unknown type
  kLoaded,  // from a variable, a table, a struct in memory or a texture; or by a kernel that it launched
};

// By its signature, its code, or the library function that launched it. The nulls that installed code's parameters may
// hide count only where those that show seem optional.
HiddenPointers HiddenPointersOf(const ProcessModel& model, const Work& work, bool optional_nulls);

// What a loaded pointer would have led to: the freed memory that held the page, or else the last buffer before it that
// none of the `shown` addresses lies in. `alone` is the address by itself.
Nearness NearestUnclaimed(const ProcessModel& model, const Nearness& alone, std::vector<uint64_t> shown);

// Whether they explain the page about as well as an argument does.
bool MayExplain(HiddenPointers hidden, const Nearness& unclaimed, const Nearness& argument);

}  // namespace culprit
