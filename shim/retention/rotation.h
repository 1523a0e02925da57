// Keeps a process's folder within its size limit by dropping the oldest calls.
//
// Several times for each limit's worth of records, the ledger is written into a lane of its own: a checkpoint. To make
// room, a later checkpoint is declared the horizon, and all files before it are removed. A reader replays the horizon's
// lane and goes on from its time. Once GPU work has faulted the past is what matters, so nothing more is removed, and
// at the limit new calls are dropped instead.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

#include "shim/retention/ledger.h"

namespace culprit::shim {

struct Tracer;

class Rotation {
 public:
  explicit Rotation(Tracer& tracer);

  [[nodiscard]] bool IsDue(const Folder& folder) const {
    return folder.bytes_made() >= due_at_.load(std::memory_order_relaxed);
  }
  void Step();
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

  void TakeCheckpoint();
  bool DeclareHorizon(const Checkpoint& checkpoint);

  Tracer& tracer_;
  const uint64_t limit_;
  std::mutex mutex_;
  std::atomic<uint64_t> due_at_;
  std::atomic<bool> faulted_ = false;
  std::deque<Checkpoint> checkpoints_;  // newer than the horizon
  uint32_t last_lane_ = protocol::kFirstCheckpointLane;
};

}  // namespace culprit::shim
