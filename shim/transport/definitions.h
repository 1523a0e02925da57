// The lane that all threads share, for things that are written once and then named by number.
#pragma once

#include <atomic>
#include <mutex>
#include <utility>

#include "shim/protocol/wire.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

class Definitions {
 public:
  explicit Definitions(Folder& folder) : lane_(folder, protocol::kDefinitionsLane) {}

  template <typename Fields>
  bool Write(uint32_t kind, size_t variable_bytes, Fields&& fields) {
    const std::lock_guard lock(mutex_);
    return lane_.Write(kind, variable_bytes + Lane::kSpareBytes, std::forward<Fields>(fields));
  }

  // For code that may run in a signal handler which interrupted this thread's own Write, or malloc.
  template <typename Fields>
  void WriteUnlessStuck(uint32_t kind, Fields&& fields) {
    constexpr uint64_t kPatienceNs = 50'000'000;
    for (const uint64_t start = protocol::ClockNs(); !mutex_.try_lock();) {
      if (protocol::ClockNs() - start > kPatienceNs) return;
    }
    lane_.WriteInSpareRoom(kind, std::forward<Fields>(fields));
    mutex_.unlock();
  }

  void NoteLimit(wire::Limit limit) {
    const uint32_t bit = 1U << static_cast<uint32_t>(limit);
    if ((limits_reached_.fetch_or(bit) & bit) != 0) return;
    Write(wire::Record::kSources, 0, [&](Encoder& out) { out.Number(wire::Sources::kLimitsReached, limit); });
  }

 private:
  std::atomic<uint32_t> limits_reached_ = 0;
  std::mutex mutex_;
  Lane lane_;
};

}  // namespace culprit::shim
