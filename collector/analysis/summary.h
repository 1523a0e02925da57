// What a report says of a process besides its findings.
#pragma once

#include "collector/checks/check.h"
#include "collector/ingest/process_reader.h"

namespace culprit {

// A report of this one process, with its caveats and without findings.
Report Summarize(const Scene& scene, const ProcessReader& reader, const pb::Notes& notes, bool running);

}  // namespace culprit
