// The model of one process's CUDA state. Checks only read it.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "collector/state/gpu_times.h"
#include "collector/state/graphs.h"
#include "collector/state/objects.h"
#include "collector/state/polls.h"
#include "collector/state/progress.h"
#include "collector/state/streams.h"
#include "collector/state/waits.h"

namespace culprit {

class State {
 public:
  explicit State(const Definitions& definitions) : definitions_(definitions), streams_(definitions) {}

  void OnEnter(const Call& call);
  void OnExit(const Call& call);
  void OnMarker(const pb::Marker& marker) { streams_.Mark(marker); }
  void OnThreadEnd(uint32_t thread) { polls_.OnThreadEnd(thread); }
  uint64_t OnGpuTime(uint32_t correlation, uint64_t start, uint64_t end) {
    return gpu_times_.Add(correlation, start, end);
  }
  void WatchProgress(std::function<void(uint32_t stream, uint64_t finished)> watcher) {
    streams_.on_progress = std::move(watcher);
  }

  // What the call that has just returned did.
  [[nodiscard]] const Wait& wait() const { return wait_; }
  [[nodiscard]] const std::vector<Change>& changes() const { return changes_; }
  [[nodiscard]] const Work* work() const { return work_; }

  // The point that a blocked or polling call is waiting for.
  [[nodiscard]] Position TargetOf(const Call& call) const;

  [[nodiscard]] const Streams& streams() const { return streams_; }
  [[nodiscard]] const Objects& objects() const { return objects_; }
  [[nodiscard]] const AddressSpace& memory() const { return objects_.memory(); }
  [[nodiscard]] GpuProgress progress() const { return GpuProgress(streams_); }
  [[nodiscard]] const Polls& polls() const { return polls_; }
  [[nodiscard]] const GpuTimes& gpu_times() const { return gpu_times_; }
  [[nodiscard]] uint32_t ContextOf(const Call& call) const;
  [[nodiscard]] uint32_t DeviceOf(uint32_t context) const { return definitions_.Context(context).device().ordinal(); }
  [[nodiscard]] bool IsCaptured(const Call& call) const;

  // Whether some GPU was allowed to reach another's memory.
  [[nodiscard]] bool peer_access() const { return peer_access_; }

  // Kernel and graph launches that were enqueued, not counting captured ones.
  [[nodiscard]] uint64_t launches() const { return launches_; }

 private:
  struct Event {
    Position position;
    bool captured = false;
  };

  // What a thread's open call found when it was entered.
  struct Entry {
    bool in_stream = false;
    bool unmarked_work = false;
    Position target;
    std::vector<BusyStream> busy;
  };

  void EnterStream(const Call& call, Entry& entry);
  void NoteBusyStreams(const Call& call, Entry& entry);
  void ApplyLifetime(const Call& call);
  void ApplyOrder(const Call& call, const Entry& entry);
  void WaitForEvent(const Call& call);
  void ApplyWait(const Call& call, Entry& entry);
  [[nodiscard]] const Event* FindEvent(uint64_t handle) const;

  const Definitions& definitions_;
  Streams streams_;
  Objects objects_;
  Graphs graphs_;
  Polls polls_;
  GpuTimes gpu_times_;
  std::unordered_map<uint64_t, Event> events_;
  std::vector<Entry> entries_;  // by lane
  uint64_t launches_ = 0;
  bool peer_access_ = false;

  Wait wait_;
  std::vector<Change> changes_;
  const Work* work_ = nullptr;
};

}  // namespace culprit
