// What the text report says about the run itself.
#pragma once

#include "collector/report/report.h"
#include "viewer/terminal/page.h"

namespace culprit {

// A line of the summary, unless its text is empty.
void WriteEntry(Page& page, std::string_view label, std::string_view text);

// Each thread's call that has not returned, and the streams' work beside it.
void WriteOpenCalls(Page& page, const Report& report, bool verbose);

// For a job that has died or stands still without a fault on a GPU.
void WriteLastLines(Page& page, const Report& report, bool verbose);

// What ran, how it ended, what culprit could see of it, and the waits that it asked for.
void WriteRunSummary(Page& page, const Report& report, bool verbose);

}  // namespace culprit
