// The commands that `culprit run` was given for a trace. A script or a test runner makes no CUDA call of its own.
#pragma once

#include <vector>

#include "collector/ingest/files.h"
#include "collector/report/report.h"

namespace culprit {

// For this launcher. Failure is no loss.
void StoreCommand(const fs::path& trace, const LaunchedCommand& command);

void AddCommands(const fs::path& trace, std::vector<LaunchedCommand>& commands);

}  // namespace culprit
