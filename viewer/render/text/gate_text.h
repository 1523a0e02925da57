// What the text report says about the project's rules.
#pragma once

#include "viewer/gate/verdict.h"
#include "viewer/terminal/page.h"

namespace culprit {

// Below a leak whose site the baseline has.
void WriteNewCallers(Page& page, const Ruling& ruling, bool verbose);

// The settings and the baseline in use, what they hid, and what in them is out of date.
void WriteRules(Page& page, const Verdict& verdict, bool verbose);

// Whether the job passed, and why not. Nothing if no rule could fail it.
void WriteOutcome(Page& page, const Verdict& verdict);

}  // namespace culprit
