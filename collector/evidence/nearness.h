// Where a faulting address lies, and how near a piece of work's pointers come to it.
#pragma once

#include <cstdint>
#include <optional>

#include "collector/evidence/model.h"
#include "collector/report/facts.pb.h"

namespace culprit {

struct Nearness {
  // From the least telling.
  enum Grade : uint8_t { kNone, kFarOutside, kBeyondNull, kWrapped, kJustOutside, kGridReaches, kWithin };

  Grade grade = kNone;
  uint64_t distance = 0;  // within a grade, the nearer tells more
  fact::BadAccess access;
  std::optional<Released> memory;  // without a `release` if it is alive

  [[nodiscard]] bool SamePlace(const Nearness& other) const {
    return access.place() == other.access.place() &&
           access.candidate().variable() == other.access.candidate().variable() &&
           (memory ? memory->handle : 0) == (other.memory ? other.memory->handle : 0);
  }
};

// The address by itself. `on_host` says that the process can read that page.
Nearness PlaceAddress(const ProcessModel& model, const fact::BadAccess& access, bool on_host);

// The most telling of the work's pointers and of its kernel's variables; kNone if it has none near the address.
// `access` is the report's, and `alone` is what PlaceAddress gave for it.
Nearness NearestOf(const ProcessModel& model, const Work& work, const pb::FaultReport& report,
                   const fact::BadAccess& access, const Nearness& alone);

}  // namespace culprit
