// What the user can change about an analysis.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace culprit {

// No wait, and no call that can block, is allowed inside this NVTX range.
struct NoSyncRange {
  std::string name;      // a glob
  uint64_t warm_up = 0;  // the range's first rounds are exempt
};

struct AnalysisOptions {
  std::vector<std::string> own;          // globs: libraries, packages and folders that are the user's
  uint64_t sync_warning_ns = 1'000'000;  // a hidden sync is a warning once it has cost this much in total
  uint64_t hang_ns = 2'000'000'000;      // a wait without progress for this long is a hang
  uint64_t growth_steps = 100;           // a live count that reached a new high this often is growing
  std::vector<NoSyncRange> no_sync_ranges;
  bool sync_threshold_given = false;  // without one, a wait must also be a real share of the run
};

}  // namespace culprit
