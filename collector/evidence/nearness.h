// Where a faulting address lies, and how near each of a piece of work's pointers and variables comes to it.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "collector/evidence/model.h"
#include "collector/report/bad_access.h"

namespace culprit {

// An address that is not mapped is reported rounded down to this.
inline constexpr uint64_t kPageBytes = 4096;

struct Nearness {
  // From the least telling.
  enum Grade : uint8_t { kNone, kFarOutside, kBeyondNull, kWrapped, kJustOutside, kGridReaches, kWithin, kNullOperand };

  Grade grade = kNone;
  uint64_t distance = 0;  // within a grade, the nearer tells more
  fact::BadAccess access;
  std::optional<Released> memory;  // without a `release` if it is alive

  // How far the work would have to stray to get there, at any grade: the distance, or zero if its grid reaches there.
  uint64_t stray = UINT64_MAX;
  bool unsized = false;  // the size of the elements is not known, and so neither is the grid's reach

  // The higher, the more it tells.
  [[nodiscard]] std::pair<Grade, uint64_t> Weight() const { return {grade, ~distance}; }
  [[nodiscard]] bool TellsMoreThan(const Nearness& other) const { return grade != kNone && Weight() > other.Weight(); }

  // Only how near the page is to its buffer speaks for it.
  [[nodiscard]] bool GoesByDistance() const {
    return (grade == kJustOutside || grade == kFarOutside) && access.place() != fact::BadAccess::INSIDE;
  }

  // Whether `other` explains an overrun about as well as this one, which tells more.
  [[nodiscard]] bool IsRivalledBy(const Nearness& other) const;

  [[nodiscard]] bool SamePlace(const Nearness& other) const {
    return access.place() == other.access.place() &&
           access.candidate().variable() == other.access.candidate().variable() &&
           (memory ? memory->handle : 0) == (other.memory ? other.memory->handle : 0);
  }
};

// The address by itself. `on_host` says that the process can read that page.
Nearness PlaceAddress(const ProcessModel& model, const fact::BadAccess& access, bool on_host);

// Whether the work is a copy or memset, and names a byte that the access may have touched.
bool CopiesPage(const Work& work, const fact::BadAccess& access);

// One for each pointer that has a grade or leads into memory. The facts lack the memory, which NameMemory adds.
// `enqueued` is the time of the work's call, or for a node that of the replay.
std::vector<Nearness> NearnessOfPointers(const ProcessModel& model, const Work& work, uint64_t enqueued,
                                         const fact::BadAccess& access, bool on_host);
void NameMemory(const ProcessModel& model, Nearness& nearness);

Nearness NearnessOfVariable(const pb::UsedVariable& variable, const fact::BadAccess& access);

}  // namespace culprit
