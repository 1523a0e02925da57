// For each run of bytes, the reads and writes that a later access can still race with.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "collector/state/pieces.h"
#include "collector/state/progress.h"

namespace culprit {

struct Access {
  CallRef call;
  Point point;
  Extent extent;
};

// An access is kept until the host has waited for it, or a write that comes after it has taken its place. Rows with
// gaps between them may interleave without touching, so of those only the first byte counts.
class AccessHistory {
 public:
  // Returns the newest earlier access that conflicts with this one and is not ordered before it. A pool orders the
  // reuse of its addresses itself, so accesses are compared only within one allocation.
  std::optional<Access> Add(uint64_t allocation, const Access& access, const Stream& stream,
                            const GpuProgress& progress);

  void Forget(uint64_t allocation) {
    runs_.erase(runs_.lower_bound({allocation, 0}), runs_.lower_bound({allocation + 1, 0}));
  }

 private:
  using ByStream = std::map<uint32_t, std::shared_ptr<const Access>>;  // the newest of each
  struct Run {
    uint64_t end = 0;
    ByStream writes;
    ByStream reads;
  };
  using Runs = std::map<std::pair<uint64_t, uint64_t>, Run>;  // by allocation and start; they do not overlap

  // The first run that starts at the address or later, after cutting the one that lies across it.
  Runs::iterator CutAt(uint64_t allocation, uint64_t address);
  void DropAwaited(const GpuProgress& progress);

  Runs runs_;
  uint64_t added_ = 0;  // since DropAwaited, which kept this many:
  uint64_t kept_ = 0;
};

}  // namespace culprit
