// One finding, in the manner of a compiler's diagnostic.
#pragma once

#include <string>

#include "collector/report/report.h"
#include "viewer/terminal/page.h"

namespace culprit {

// "error[leak]: "
std::string Heading(const Finding& finding);

// `verbose` adds the whole stack, and cuts no list short.
void WriteFinding(Page& page, const Report& report, const Finding& finding, bool verbose);

void WriteFindingRow(Page& page, const Finding& finding);

}  // namespace culprit
