#pragma once

#include "collector/report/report.h"

namespace culprit {

// Adds one process's part, whose `processes` has one element, to the report. Equal findings become one.
void AddProcess(Report& report, Report part);

// Folds ranks that only waited for a failed one into its finding, and puts the most important first.
void RankFindings(Report& report);

}  // namespace culprit
