// What a report says of a process besides its findings.
#pragma once

#include "collector/checks/options.h"
#include "collector/evidence/model.h"
#include "collector/ingest/notes.pb.h"
#include "collector/ingest/process_reader.h"

namespace culprit {

// A report of this one process, with its caveats and without findings.
Report Summarize(const ProcessModel& model, const ProcessReader& reader, const pb::Notes& notes, bool running);

// The calls that the size limit dropped leave the rest whole, so they are no reason to doubt a finding. They do keep
// the report from vouching for the run.
void AddSizeLimitCaveats(const ProcessReader& reader, Report& report);

// Likewise for the limits that weaken a single check, or only the detail.
void AddLimitsReached(const ProcessReader& reader, const AnalysisOptions& options, Report& report);

}  // namespace culprit
