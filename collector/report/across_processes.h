// What only shows when a run's processes are put side by side.
#pragma once

#include "collector/report/report.h"

namespace culprit {

// Folds ranks that only waited for a failed one into its finding, unless one of them had been stuck long before.
void FoldVictims(Report& report);

// Gives a forked child's failure to start CUDA the line at which its parent had started it.
void LinkForks(Report& report);

}  // namespace culprit
