// Parts of a report in words, for every format that people read.
#pragma once

#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// What a kind of finding is, in a sentence.
std::string_view Meaning(Kind kind);

// Relative if it lies below the working folder; either way an editor can open it.
std::string NearbyPath(const std::string& path);

// "src/solver.cu:41 in advance()"
std::string Location(const Frame& frame);

// "step(int*, int) at solver.cu:41"
std::string CallAt(const std::string& api, const std::string& kernel, const Frame& site);

// "ranks 0-63", "process 41", "12 processes"
std::string NameProcesses(const Report& report, const std::vector<size_t>& indices);

// "stream 1: 36 finished; running step at solver.cu:41; 23 not started"
std::string StreamLine(const StreamStatus& stream);

// "2 errors, 1 warning"; notes are not counted.
std::string Tally(const std::vector<const Finding*>& findings);

// The first few, and how many more there are.
std::string Sample(const std::vector<std::string>& items, size_t most);

// As it could be typed into a shell.
std::string CommandLine(const std::vector<std::string>& words);

}  // namespace culprit
