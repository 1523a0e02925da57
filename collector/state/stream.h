// One stream: what it holds, how far it has come, and what it waits for.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/state/work.h"

namespace culprit {

class Stream {
 public:
  uint32_t id = 0;
  uint32_t context = 0;
  pb::StreamKind kind = pb::STREAM_KIND_BLOCKING;
  std::optional<CallRef> creation;
  std::optional<CallRef> idle_wait;  // its last wait for an event that was never recorded, until the next sync
  WorkQueue work;

  [[nodiscard]] Reach Own() const { return {id, tickets_, returned_, marked_, unseen_, version_}; }
  [[nodiscard]] Position End() const { return {Own(), clock_}; }
  [[nodiscard]] bool IsOrderedWithLegacy() const {
    return kind != pb::STREAM_KIND_NON_BLOCKING && kind != pb::STREAM_KIND_CAPTURE;
  }

 private:
  // Streams keeps the counters, and only these others read them.
  friend class Streams;
  friend class ContextEnds;
  friend class GpuProgress;
  friend class WaitJudge;

  // A wait for something unseen that has no ticket of its own, so that no marker tells when it is over.
  struct Hold {
    Work call;        // its ticket is that of the work before it
    uint64_t number;  // among the stream's unseen waits
  };

  Clock clock_;
  uint64_t version_ = 1;  // rises whenever the clock changes

  // All of these are tickets.
  uint64_t tickets_ = 0;   // the last one taken
  uint64_t returned_ = 0;  // every call up to here has returned
  uint64_t marked_ = 0;    // the last marker issued
  uint64_t done_ = 0;      // proven finished
  uint64_t firm_ = 0;      // likewise, by a witness that a later fault cannot have set off
  uint64_t synced_ = 0;    // the host may know that it has finished
  uint64_t awaited_ = 0;   // likewise, and not merely as the side effect of a free

  uint64_t unseen_ = 0;  // waits for something that the trace does not show
  uint64_t unseen_over_ = 0;
  std::vector<Hold> holds_;

  uint32_t watchers_ = 0;  // blocked calls that will ask what they waited for
  uint8_t stale_in_ = 0;   // a bit for each of ContextEnds' clocks that has yet to take in its present end
  bool destroyed_ = false;
  bool active_ = false;
  bool busy_ = false;
  bool unmarked_ = false;
  bool to_sweep_ = false;
};

}  // namespace culprit
