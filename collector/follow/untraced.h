// The marks in a trace for processes that used CUDA and are not in it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collector/ingest/files.h"
#include "collector/report/caveat.h"

namespace culprit {

// For a process of this machine. Returns false if the mark cannot be written.
bool MarkUntraced(const fs::path& trace, uint32_t pid, const std::string& reason);

// Adds a caveat for each of the first few marks.
void AddUntracedCaveats(const fs::path& trace, std::vector<Caveat>& caveats);

}  // namespace culprit
