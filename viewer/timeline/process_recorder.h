// Turns one process's events into its part of a timeline.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/analysis/observer.h"
#include "viewer/timeline/catalog.h"
#include "viewer/timeline/live_objects.h"
#include "viewer/timeline/plan.h"
#include "viewer/timeline/rows.h"

namespace culprit {

class ProcessRecorder {
 public:
  ProcessRecorder(const ProcessView& process, ProcessPlan plan, Timeline& timeline, Catalog& catalog);

  void OnWait(const ObservedWait& wait) { wait_ = wait; }
  void OnCall(const Call& call);
  void OnObject(const CallRef& creation, std::string_view resource, uint64_t bytes, bool alive, uint64_t time);
  void OnMemory(const Holding& change, bool alive, uint64_t time);
  void OnProgress(uint32_t stream, uint64_t ticket, uint64_t time);
  void OnGpuTime(uint64_t call, uint64_t start, uint64_t end);

  // `points` is how many steps of activity, and how many of live objects, the process may have.
  ProcessTimeline Finish(size_t points) &&;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct StreamState {
    uint64_t done = 0;
    uint64_t done_at = 0;
    uint32_t created_at = 0;                // site
    std::map<uint64_t, uint32_t> unproven;  // by ticket: the kept call
  };

  // What a GPU time needs to know of its call, which may be long past.
  struct RecentWork {
    uint64_t call = 0;
    uint32_t row = 0;
    uint32_t kept = kNone;
    uint32_t kernel = 0;
    uint32_t configuration = kNone;
  };

  [[nodiscard]] uint64_t Since(uint64_t time) const;
  [[nodiscard]] bool IsCaptured(const Call& call) const;
  void CountOnThread(const Call& call, uint64_t start, uint64_t end);
  void CountLaunch(const Call& call, RecentWork& work);
  void AddWork(const Call& call, RecentWork work);
  uint32_t KeepOrSummarise(const Call& call, uint64_t start, uint64_t end);
  std::string DescribeStream(uint32_t stream);
  void AddPeak(size_t stacks);

  ProcessView process_;
  ProcessPlan plan_;
  Timeline& timeline_;
  Catalog& catalog_;
  ProcessTimeline result_;
  TimelineRows threads_;
  TimelineRows streams_;
  LiveObjects live_;
  LiveObjects memory_;
  std::optional<ObservedWait> wait_;
  std::unordered_map<uint32_t, StreamState> stream_states_;
  std::vector<RecentWork> recent_;  // a ring, by call
};

}  // namespace culprit
