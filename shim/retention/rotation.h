// Keeps a process's folder within its size limit by dropping the oldest calls.
//
// Several times for each limit's worth of records, the retained calls are written into a lane of their own: a
// checkpoint. To make room, a later checkpoint is declared the horizon, and all files before it are removed. A reader
// replays the horizon's lane and goes on from its time. Once GPU work has faulted the past is what matters, so nothing
// more is removed, and at the limit new calls are dropped instead.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

#include "shim/retention/live_blocks.h"
#include "shim/retention/retained_calls.h"
#include "shim/transport/lane_pool.h"

namespace culprit::shim {

class Rotation {
 public:
  // A `max_size` of zero is no limit.
  Rotation(uint64_t max_size, Folder& folder, Definitions& definitions, LanePool& lanes, RetainedCalls& retained,
           LiveBlocks& blocks);

  void StepIfDue() {
    if (IsDue()) [[unlikely]]
      Step();
  }
  void KeepThePast() { faulted_ = true; }

 private:
  struct Start {
    uint32_t chunk;
    uint32_t tid;
  };
  struct Checkpoint {
    uint32_t lane = 0;
    uint64_t time = 0;
    std::map<uint32_t, Start> starts;  // by lane
  };

  [[nodiscard]] bool IsDue() const { return folder_.bytes_made() >= due_at_.load(std::memory_order_relaxed); }
  void Step();
  void TakeCheckpoint();
  bool DeclareHorizon(const Checkpoint& checkpoint);

  Folder& folder_;
  Definitions& definitions_;
  LanePool& lanes_;
  RetainedCalls& retained_;
  LiveBlocks& blocks_;
  const uint64_t limit_;
  std::mutex mutex_;
  std::atomic<uint64_t> due_at_;
  std::atomic<bool> faulted_ = false;
  std::deque<Checkpoint> checkpoints_;  // newer than the horizon
  uint32_t last_lane_ = protocol::kFirstCheckpointLane;
};

}  // namespace culprit::shim
