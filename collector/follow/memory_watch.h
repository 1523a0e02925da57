// The live device memory of a run's processes, by line. It can be asked again and again, and reads only what is new.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "collector/analysis/process_analysis.h"

namespace culprit {

struct MemoryLine {
  HeldAs as = HeldAs::kAllocation;
  Amount amount;
  Frame site;  // none for unseen pools
};

struct MemoryMoment {
  uint64_t time_ns = 0;  // since the process started
  uint64_t bytes = 0;
  uint64_t block_bytes = 0;     // of those, in pools' blocks
  uint64_t reserved_bytes = 0;  // by these pools
  std::vector<MemoryLine> lines;
};

struct GpuMemory {
  uint32_t ordinal = 0;
  MemoryMoment peak;
  MemoryMoment last;  // now, while the process runs; otherwise at its last GPU work, before any clean-up
};

struct ProcessMemory {
  Report report;  // of this process alone
  std::vector<GpuMemory> gpus;
};

class MemoryWatch {
 public:
  // Throws Problem if one is no trace that this version can read.
  MemoryWatch(std::vector<fs::path> traces, const AnalysisOptions& options);

  // In the order of their folders.
  std::vector<ProcessMemory> Look();

 private:
  struct Watched {
    std::unique_ptr<ProcessAnalysis> analysis;  // only while it runs
    ProcessMemory memory;
  };

  void Update(const fs::path& folder, Watched& process);

  std::vector<fs::path> traces_;
  const AnalysisOptions& options_;
  SymbolStore symbols_;
  std::map<fs::path, Watched> processes_;
};

}  // namespace culprit
