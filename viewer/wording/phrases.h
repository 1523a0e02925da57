// Parts of a report in words, for every format that people read.
#pragma once

#include <string>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// Relative if it lies below the working folder; either way an editor can open it.
std::string NearbyPath(const std::string& path);

// "src/solver.cu:41 in advance()"
std::string Location(const Frame& frame);

// "step(int*, int) at solver.cu:41"
std::string CallAt(const std::string& api, const std::string& kernel, const Frame& site);
std::vector<std::string> CallsAt(const std::vector<Related>& calls);

// "ranks 0-63", "process 41", "12 processes"
std::string NameProcesses(const Report& report, const std::vector<size_t>& indices);

// "stream 2 (created at solver.cu:18)"
std::string StreamName(const fact::Stream& stream);

// "stream 1: 36 finished; running step at solver.cu:41; 23 not started"
std::string StreamLine(const StreamStatus& stream);

// The first few, and how many more there are.
std::string Sample(const std::vector<std::string>& items, size_t most);

// As it could be typed into a shell.
std::string CommandLine(const std::vector<std::string>& words);

}  // namespace culprit
