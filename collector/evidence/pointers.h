// The addresses that a piece of work was given, and what is known of them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/evidence/model.h"
#include "collector/report/facts.pb.h"
#include "shim/protocol/argument_key.h"

namespace culprit {

struct Pointer {
  fact::Pointer::Place place;
  uint64_t parameter;  // from 0
  uint64_t address;
  uint64_t offset = 0;  // in a struct
};

// Every value that may be an address; only IsDeclared tells a pointer from a number.
template <typename Visit>
void ForEachPointer(const Work& work, Visit visit) {
  for (const Extent& extent : work.extents) {
    visit(Pointer{extent.written ? fact::Pointer::DESTINATION : fact::Pointer::SOURCE, 0, extent.address});
  }
  for (size_t i = 0; i + 1 < work.arguments.size(); i += 2) {
    const uint64_t key = work.arguments[i];
    const auto place = protocol::IsInStruct(key) ? fact::Pointer::INSIDE_ARGUMENT : fact::Pointer::ARGUMENT;
    visit(Pointer{place, protocol::ArgumentIndex(key), work.arguments[i + 1], protocol::OffsetInStruct(key)});
  }
}

// Not if a compiler has put them into a table, which is then its only argument.
bool ShowsPointers(const ProcessModel& model, const Work& work);

// Whether it may be no array of the user's, but such a table or a scalar that a directive passes.
bool MayBeCompilers(const ProcessModel& model, const Object& memory);

// False only if the kernel's code is known not to read it.
bool MayBeRead(const ProcessModel& model, const Work& work, const Pointer& pointer);

// Those that the work may follow.
template <typename Visit>
void ForEachReadPointer(const ProcessModel& model, const Work& work, Visit visit) {
  ForEachPointer(work, [&](const Pointer& pointer) {
    if (MayBeRead(model, work, pointer)) visit(pointer);
  });
}

// Whether it is a pointer by the kernel's signature, or where there is none by its looks.
bool IsDeclared(const ProcessModel& model, const Work& work, const Pointer& pointer);

// The size of what it points to by the kernel's signature, or zero.
uint64_t ElementBytes(const ProcessModel& model, const Work& work, const Pointer& pointer);

struct PointerVerdict {
  enum Suspicion : uint8_t { kNone, kNull, kUnknown, kPerhapsReleased, kReleased, kCopiesReleased };

  Suspicion suspicion = kNone;  // of the oddest
  std::vector<fact::Pointer> odd;
  bool into_pool = false;  // nothing is odd, but a framework's pool hides the lifetimes

  // Memory that a declared pointer led into although the work could not count on it any more.
  std::optional<Released> dangling;
};

PointerVerdict JudgePointers(const ProcessModel& model, const Work& work, const CallRef& enqueued_by);

fact::Pointer PointerFact(const Pointer& pointer);
fact::Pointer PointerFact(const ProcessModel& model, const Pointer& pointer, const Released& memory);

}  // namespace culprit
