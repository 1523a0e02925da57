// The output of `culprit memory`. Each process's report must have been worded.
#pragma once

#include <ostream>
#include <vector>

#include "collector/follow/memory_watch.h"
#include "viewer/terminal/page.h"

namespace culprit {

struct MemoryView {
  bool peak = true;
  bool last = true;
  size_t lines = 10;  // of each table
};

void WriteMemoryText(const std::vector<ProcessMemory>& processes, const MemoryView& view, Page& page);
void WriteMemoryJson(const std::vector<ProcessMemory>& processes, std::ostream& out);

}  // namespace culprit
