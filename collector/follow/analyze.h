// From stored traces to a report.
#pragma once

#include <vector>

#include "collector/analysis/observer.h"
#include "collector/checks/options.h"
#include "collector/ingest/files.h"
#include "collector/report/report.h"

namespace culprit {

// The traces may be finished, killed or still growing. Throws Problem if one is no trace that this version can read.
Report Analyze(const std::vector<fs::path>& traces, const AnalysisOptions& options, Observer* observer = nullptr);

}  // namespace culprit
