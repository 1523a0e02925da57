// The one place where a report's facts become sentences, for every format and for the page.
#pragma once

#include "collector/report/report.h"

namespace culprit {

// Fills in the words of the findings, caveats and remarks. It comes after all merging.
Report Worded(Report report);

}  // namespace culprit
