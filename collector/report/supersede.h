#pragma once

#include <vector>

#include "collector/report/report.h"

namespace culprit {

// Where two kinds describe one call, leaves the more specific one.
void Supersede(std::vector<Finding>& findings);

}  // namespace culprit
