// Describes a function that is newer than the table, from the name that CUPTI gives it.
#pragma once

#include <cstdint>

#include "shim/api/api.h"

namespace culprit::shim {

// Its operation is "unknown", unless without_row.txt knows its name.
const Api& DescribeNewer(uint32_t slot, const char* variant);

}  // namespace culprit::shim
