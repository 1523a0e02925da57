// What each event stands for.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "collector/ingest/call.h"
#include "collector/ingest/definitions.h"
#include "collector/state/clock.h"

namespace culprit {

// What a wait for an event waits for.
struct EventTarget {
  Position position;
  bool unseen = false;          // or perhaps for something else, which the trace does not show
  bool never_recorded = false;  // for nothing at all
  uint64_t capture = 0;         // the position lies in this capture, and not on a real stream
};

class Events {
 public:
  explicit Events(const Definitions& definitions) : definitions_(definitions) {}

  void Create(const Call& call);
  void Release(uint64_t handle) { events_.erase(handle); }

  // A record takes effect somewhere between its call's entry and its exit.
  void BeginRecord(uint64_t handle) { ++events_[handle].recording; }
  void EndRecord(uint64_t handle);
  void Record(uint64_t handle, const Call& call, EventTarget target);

  // Work that is not understood may have recorded any event.
  void NoteUnseenRecords(const Call& call) { unseen_records_ = call.number; }

  // For a call that waits for the event, as of now.
  [[nodiscard]] EventTarget TargetOf(uint64_t handle, const Call& call) const;

 private:
  struct Event {
    EventTarget target;
    bool recorded = false;
    bool shared = false;  // with another process
    uint32_t recording = 0;
    uint64_t changed_by = 0;  // the number of the call that made or last recorded it; zero if none was seen
    uint64_t changed_at = 0;  // when that call returned
  };

  const Definitions& definitions_;
  std::unordered_map<uint64_t, Event> events_;
  uint64_t unseen_records_ = 0;
};

}  // namespace culprit
