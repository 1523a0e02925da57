// What the page and the Perfetto trace show beside the report. Its size does not depend on the number of calls.
//
// Times are nanoseconds since the process started, as in `culprit log`. Numbers that name a text, site, stack, kernel
// or range are indices into the list of that name, whose first element stands for "none". All text is printable.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "collector/evidence/holdings.h"
#include "collector/report/report.h"

namespace culprit {

enum class CallKind : uint8_t { kOther, kLaunch, kCopy, kLifetime, kSync, kOrder };
enum class CallOutcome : uint8_t { kReturned, kFailed, kUnfinished };
enum class WaitKind : uint8_t { kNone, kAskedFor, kHidden };

struct TimelineCall {
  uint64_t number = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t thread = 0;
  uint32_t stream = 0;
  uint32_t api = 0;        // text
  uint32_t arguments = 0;  // text
  uint32_t result = 0;     // text
  uint32_t kernel = 0;
  uint32_t site = 0;
  uint32_t stack = 0;
  uint32_t range = 0;  // the innermost
  CallKind kind = CallKind::kOther;
  CallOutcome outcome = CallOutcome::kReturned;

  WaitKind wait = WaitKind::kNone;
  uint32_t waited_stream = 0;
  uint64_t waited_call = 0;
  uint64_t waited_ns = 0;

  // The work that it put into its stream, if `ticket` is set. Zero is "not known".
  uint64_t ticket = 0;
  uint64_t finished_by = 0;
  uint64_t gpu_start = 0;  // for a graph, from its first node to its last
  uint64_t gpu_end = 0;
};

// An NVTX range, from the first call inside it to the last.
struct TimelineRange {
  uint32_t name = 0;  // text
  uint32_t outer = 0;
  uint32_t depth = 0;
  uint32_t thread = 0;
  uint64_t start = 0;
  uint64_t end = 0;
};

// Calls that are only counted.
struct SummarisedCalls {
  uint64_t calls = 0;
  uint64_t start = 0;
  uint64_t end = 0;
};

struct ActivityCell {
  uint64_t calls = 0;
  uint64_t failed = 0;
  uint64_t busy_ns = 0;  // a thread's time in calls; a stream's GPU time, if that was recorded
  uint64_t hidden_ns = 0;
};

// A thread or a stream.
struct TimelineRow {
  uint32_t id = 0;  // zero: all those that have no row of their own
  std::string detail;

  // In equal steps, where the process has summarised calls.
  uint64_t activity_start = 0;
  uint64_t activity_step = 0;
  std::vector<ActivityCell> activity;
};

// Changes that lie close together.
struct LiveStep {
  uint64_t start = 0;
  uint64_t end = 0;
  Amount peak;
  Amount after;
};

// The live objects of one kind that one site made.
struct LiveSeries {
  uint32_t site = 0;
  std::string resource;
  uint64_t created = 0;
  Amount peak;
  std::vector<LiveStep> steps;
};

// What one stack held at its GPU's peak.
struct PeakHolding {
  uint32_t stack = 0;  // none for unseen pools, and for all the smallest together
  bool unseen = false;
  Amount level;
};

struct ProcessTimeline {
  uint64_t epoch_ns = 0;  // when it started
  uint64_t start = 0;     // of its first call
  uint64_t end = 0;
  bool gpu_times = false;
  std::vector<TimelineCall> calls;  // by number
  std::vector<SummarisedCalls> summarised;
  std::vector<TimelineRow> threads;
  std::vector<TimelineRow> streams;
  std::vector<LiveSeries> live;
  uint64_t live_left_out = 0;
  std::vector<LiveSeries> memory;  // device memory by line; the site of unseen pools is none
  std::vector<PeakHolding> peak;
};

struct LaunchConfiguration {
  std::array<uint32_t, 7> shape{};  // grid, block, dynamic shared bytes
  uint32_t site = 0;                // of the first such launch
  uint64_t first_ns = UINT64_MAX;   // since the epoch
  uint64_t launches = 0;
  uint64_t timed = 0;
  uint64_t gpu_ns = 0;
};

// Over all processes.
struct KernelSummary {
  uint32_t name = 0;        // text
  uint32_t short_name = 0;  // text
  uint64_t launches = 0;
  uint64_t captured = 0;  // these and the failed ones are among the launches
  uint64_t failed = 0;
  uint64_t timed = 0;
  uint64_t gpu_ns = 0;
  std::vector<LaunchConfiguration> configurations;  // the first few that were seen
};

struct TimelineSite {
  uint32_t frame = 0;
  std::string key;  // as Finding::site_key
};

struct Timeline {
  std::vector<ProcessTimeline> processes;  // as in the report
  std::vector<std::string> texts{1};
  std::vector<Frame> frames{1};
  std::vector<TimelineSite> sites{1};
  std::vector<std::vector<uint32_t>> stacks{1};  // frames, innermost first
  std::vector<KernelSummary> kernels{1};
  std::vector<TimelineRange> ranges{1};
};

}  // namespace culprit
