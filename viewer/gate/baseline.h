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

// Why a baseline of this run would lack findings; empty if it would not. The status is a shell's, or 0 if not known.
std::string WhyNoBaseline(const Report& report, int program_status);

std::string BaselineText(const Verdict& verdict, const FailOn& fail_on);

}  // namespace culprit
