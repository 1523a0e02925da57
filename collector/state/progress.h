// The two questions that checks ask about the GPU's work: how far has it come, and what happens before what?
//
// The answers rest on witnesses: progress markers and words as the shim sampled them, the same as a launcher watched
// them from outside, and syncs that returned. Checks never see which, nor the counters behind them.
// docs/architecture.md has a worked example.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/ingest/notes.pb.h"
#include "collector/state/streams.h"

namespace culprit {

enum class Stage : uint8_t {
  kFinished,
  kRunning,     // it has not finished, and nothing is known to hold it back
  kNotStarted,  // something that it waits for has not finished
  kUnknown,     // no witness covers it: it may be any of the three
};

enum class Order : uint8_t {
  kBefore,     // or possibly so: calls that overlapped on the host get the benefit of the doubt
  kUnordered,  // nothing orders the two
  kUnknown,    // the later one has waited for something that the trace does not show
};

// A piece of work's place on its stream.
struct Point {
  uint32_t stream = 0;
  uint64_t ticket = 0;
};

// One stream's work by stage.
struct Frontier {
  const Stream* stream = nullptr;
  uint64_t finished = 0;
  std::vector<const Work*> running;  // or of unknown stage; oldest first
  uint64_t not_started = 0;
};

class GpuProgress {
 public:
  // As the records so far show it. Later records change the answers.
  explicit GpuProgress(const Streams& streams) : streams_(streams) {}

  // Further witnesses. Each also shows the inside of graphs that have markers.
  void AddWatch(const pb::Watch& watch);
  void AddSampleAtFault(const pb::Sample& sample);

  // Of all that a wait for `target` needs from this stream; kRunning stands for "not started" too.
  [[nodiscard]] Stage StageOf(const Position& target, const Stream& stream) const;

  [[nodiscard]] bool HasFinished(Point work) const { return work.ticket <= Finished(work.stream); }

  // A wait that has no marker of its own, and at which the stream may be standing.
  [[nodiscard]] const Work* HoldOf(const Stream& stream) const;

  // Every stream that may have unfinished work is among these. They are in the order of their ids.
  [[nodiscard]] std::vector<const Stream*> BusyStreams() const;

  // Only work whose call was entered up to `until` counts.
  [[nodiscard]] Frontier FrontierOf(const Stream& stream, uint64_t until = UINT64_MAX) const;

  // Work that FrontierOf takes for finished, on the word of a witness that a fault can mislead. Oldest first.
  [[nodiscard]] std::vector<const Work*> DoubtfullyFinished(const Stream& stream) const;

  // The last kernel or replay that has finished, if it is remembered.
  [[nodiscard]] const Work* LastFinishedCode(const Stream& stream) const;

  // For a moment that no witness saw: all that is not known to have finished; or all that is still remembered.
  [[nodiscard]] Frontier AllUnfinished(const Stream& stream) const;
  [[nodiscard]] static Frontier AllRemembered(const Stream& stream);

  // Of a branch of a graph that is being replayed. Nothing if no witness shows its inside.
  [[nodiscard]] std::optional<Frontier> FrontierInGraph(const Stream& branch) const;
  [[nodiscard]] static bool HasMarkers(const Stream& branch) { return branch.marked_ != 0; }

  // Whether the sample at the fault shows unfinished work of which the trace has no record.
  [[nodiscard]] bool HasUnrecordedWork() const;

  // Since when the stream is known to have stood still, given a call that waits for it.
  [[nodiscard]] uint64_t StillSince(const Stream& stream, const Call& waiting) const;

  // Of the earlier work, against whatever enters the stream next; without a stream, against the host's next call.
  [[nodiscard]] Order OrderOf(Point earlier, const Stream* later) const;

  // Visits all unfinished work that is not ordered before `later`, with its stage: kRunning or kUnknown.
  void ForEachUnordered(const Stream* later, const std::function<void(const Work&, Stage)>& visit) const;

  // Whether the program has asked to learn of the work's end, and not merely waited for it in a free.
  [[nodiscard]] bool WasAwaited(Point work) const;

 private:
  struct Reading {
    uint64_t done = 0;
    uint64_t since_ns = 0;
  };

  [[nodiscard]] uint64_t Finished(uint32_t stream) const;
  [[nodiscard]] bool MayWaitForUnseen(const Stream& stream) const;
  [[nodiscard]] uint64_t FinishedInGraph(uint32_t branch) const;
  [[nodiscard]] uint64_t FenceAfter(const Stream& stream, uint64_t finished) const;
  [[nodiscard]] Frontier Divide(const Stream& stream, const std::function<uint64_t(uint32_t)>& finished,
                                uint64_t until) const;

  const Streams& streams_;
  std::unordered_map<uint32_t, Reading> watched_;
  uint64_t watched_at_ = 0;
  std::unordered_map<uint32_t, uint64_t> at_fault_;
  std::unordered_map<uint32_t, uint64_t> unstarted_;
  bool sees_graphs_ = false;
};

}  // namespace culprit
