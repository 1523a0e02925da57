// Follows one process's folder and merges its threads on their common clock.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/ingest/call.h"
#include "collector/ingest/definitions.h"
#include "collector/ingest/lane_reader.h"
#include "collector/ingest/open_ranges.h"

namespace culprit {

struct Losses {
  uint64_t records = 0;
  int error = 0;
  uint64_t dropped_after_fault = 0;
};

class ProcessReader {
 public:
  // Whether a thread in this Python function waits for helper threads, whose calls are then taken to be made for it.
  using WaitsForHelpers = bool (*)(std::string_view file, std::string_view function);

  ProcessReader(fs::path folder, bool compact, WaitsForHelpers waits_for_helpers = nullptr);

  void ReadDefinitions();

  // Delivers up to `budget` records that are not later than `watermark`; returns true if that was all of them.
  //
  // For a live process, take the watermark from the clock before the call. A record stamped earlier may then still be
  // on its way, but its call has not returned, so nothing that is delivered can depend on it.
  bool Read(CallSink& sink, uint64_t watermark, uint64_t budget);

  // Before the first Read.
  void NumberCallsAfter(uint64_t number) { calls_ = number; }

  // The process is gone and everything has been read.
  void Close();

  // Calls that have not returned to the program, each thread's last.
  [[nodiscard]] std::vector<const Call*> OpenCalls() const;
  [[nodiscard]] Losses ReadLosses() const;

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  [[nodiscard]] const Definitions& definitions() const { return definitions_; }
  [[nodiscard]] const std::vector<std::string>& damage() const { return damage_; }
  [[nodiscard]] bool rotated() const { return rotated_; }  // the oldest calls were gone before reading began
  [[nodiscard]] bool overtaken() const {
    return overtaken_;
  }  // calls went before they were read, so reading has stopped
  [[nodiscard]] bool dropped_ranges() const { return ranges_.dropped() != 0; }
  [[nodiscard]] uint64_t calls() const { return calls_; }
  [[nodiscard]] uint64_t last_time() const { return last_time_; }

 private:
  struct Lane {
    LaneReader reader;
    Call call;
    bool open = false;
    bool marking = false;
    bool only_api = false;  // no other field of the call is set
    OpenRanges::OfThread ranges;
  };

  void ReadDefinitionRecords();
  bool WasDropped(uint32_t lane, uint32_t index);
  void StartAtHorizon(const pb::Horizon& horizon, CallSink& sink);
  void Deliver(Lane& lane, const RawRecord& record, CallSink& sink);
  void Enter(Lane& lane, const RawRecord& record, CallSink& sink);
  bool Merge(google::protobuf::MessageLite& message, const RawRecord& record);
  bool MergeCall(Lane& lane, const RawRecord& record);
  void DeliverBlock(Lane& lane, const RawRecord& record, CallSink& sink);
  void UpdateStack(Call& call);
  void SetStack(CallRef& call, uint32_t thread, StackRef stack);
  void UpdateRanges(Lane& lane, const RawRecord& record);

  fs::path folder_;
  bool compact_;
  WaitsForHelpers function_waits_;
  std::vector<std::string> damage_;
  Definitions definitions_;
  LaneReader definitions_reader_;
  std::deque<Lane> lanes_;
  uint64_t calls_ = 0;
  uint64_t last_time_ = 0;
  uint32_t threads_ = 0;
  bool started_ = false;
  bool rotated_ = false;
  bool overtaken_ = false;
  bool garbled_ = false;
  bool counts_losses_ = false;  // the file was there once
  pb::Marker marker_;
  BlockEvent block_;
  std::set<std::string> tests_;
  const std::string* test_ = nullptr;
  OpenRanges ranges_;

  // Threads whose last Python stack was that of a call which waits for helper threads.
  struct Waiter {
    uint32_t python_stack;
    std::shared_ptr<const Range> range;
  };
  std::map<uint32_t, Waiter> waiters_;
  std::unordered_map<uint32_t, bool> waits_for_helpers_;
};

}  // namespace culprit
