// The file `conclusion` in a process's folder: the launcher's last word on a process whose oldest calls are gone.
#pragma once

#include <optional>

#include "collector/checks/options.h"
#include "collector/ingest/files.h"
#include "collector/report/report.h"

namespace culprit {

struct StoredReport {
  Report report;              // of one process, not yet in words
  bool same_options = false;  // it was made with those that were asked about
};

bool StoreReport(const fs::path& folder, const Report& report, const AnalysisOptions& options);

// Nothing if it is missing or damaged, or holds a name that this version does not know.
std::optional<StoredReport> LoadReport(const fs::path& folder, const AnalysisOptions& options);

}  // namespace culprit
