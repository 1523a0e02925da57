// A baseline: the findings that a project has accepted for now, as a file to keep beside its sources.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "collector/report/report.h"
#include "viewer/gate/fail_on.h"
#include "viewer/gate/verdict.h"

namespace culprit {

// The findings have only what a baseline keeps. A JSON report is read too. Throws Problem.
Report ReadBaseline(const std::filesystem::path& file);

// Throws Problem if the report is incomplete, since the baseline would then lack findings.
std::string BaselineText(const Verdict& verdict, const FailOn& fail_on);

}  // namespace culprit
