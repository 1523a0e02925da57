// From the reports of single processes to that of a run.
#pragma once

#include <vector>

#include "collector/ingest/files.h"
#include "collector/report/merge.h"

namespace culprit {

// Joins the parts that ProcessAnalysis::Conclude gave, judges the run as a whole, and ranks the findings.
Report AssembleReport(const std::vector<fs::path>& traces, Merger parts);

}  // namespace culprit
