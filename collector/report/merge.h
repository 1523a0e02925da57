#pragma once

#include "collector/report/report.h"

namespace culprit {

// Joins reports of one process each. Equal findings become one, and the most important comes first.
Report Merge(std::vector<Report> parts);

}  // namespace culprit
