// A suite is a folder with one trace for each test process, judged as one run.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// Makes the suite's folder, and returns the name for this test's trace as `culprit run -o` takes it. Throws Problem.
std::string JoinSuite(const std::filesystem::path& suite, const std::string& test);

// Stores the name of the test that a trace belongs to. Throws Problem.
void LabelTest(const std::filesystem::path& trace, const std::string& test);

// Puts each suite's traces in its place.
std::vector<std::filesystem::path> ExpandSuites(const std::vector<std::string>& paths);

// Gives the findings that no test framework has named the stored names of their traces.
void NameTests(Report& report);

}  // namespace culprit
