// Findings for the whole run of a process whose oldest calls were dropped to stay within --max-size.
#pragma once

#include <cstdint>

#include "collector/follow/stored_report.h"

namespace culprit {

// Adds what an analysis of earlier calls found to the report on the later ones. What is judged from the state at the
// end, such as a leak, is the later one's alone.
void AddEarlierFindings(Report earlier, Report& later);

// The launcher's report, for a reader with the same options.
Report AsStored(StoredReport stored);

// For a reader with other options: its own report on the calls that were kept, and the launcher's findings beside it.
Report WithStoredFindings(StoredReport stored, Report kept, const AnalysisOptions& options);

// How many calls a reader of this folder will be given.
uint64_t CountKeptCalls(const fs::path& folder);

}  // namespace culprit
