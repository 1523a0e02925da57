#include "collector/evidence/nearness.h"

#include <algorithm>
#include <functional>

#include "collector/evidence/blame.h"
#include "collector/evidence/pointers.h"
#include "collector/evidence/short_pointers.h"
#include "collector/evidence/windows.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

using fact::BadAccess;
using protocol::kMappingBytes;

constexpr uint64_t kFarBytes = uint64_t{64} << 20;  // or the memory's own size, if that is more
constexpr uint64_t kIndices = uint64_t{1} << 32;

// An overrun faults only where mapped memory ends, whichever buffer it set out from, and small buffers share a mapping.
// So one buffer is likelier than another only beyond this factor and, on the same side of the page, this margin.
// tests/gpu/overruns.py measures how they do.
constexpr uint64_t kClearlyNearer = 8;
constexpr uint64_t kAsNearBytes = 2 * kMappingBytes;

// A size that counts elements for bytes is too small by this factor at most. A reduction's output is smaller still.
constexpr double kLargestElement = 16;

// The bytes of which the access touched one.
struct Span {
  explicit Span(const BadAccess& access)
      : begin(std::min(access.address(), UINT64_MAX / 2)),
        end(begin + (access.cause() == BadAccess::UNMAPPED ? kPageBytes : 1)) {}

  [[nodiscard]] bool Meets(const Object& memory) const { return begin < memory.end() && memory.handle < end; }

  [[nodiscard]] uint64_t BytesBehind(uint64_t address) const { return begin - std::min(begin, address); }

  // The side and the gap, for memory that it does not meet.
  [[nodiscard]] std::pair<BadAccess::Place, uint64_t> Beside(const Object& memory) const {
    if (begin >= memory.end()) return {BadAccess::PAST_END, begin - memory.end()};
    return {BadAccess::BEFORE_START, memory.handle - end};
  }

  uint64_t begin;
  uint64_t end;
};

// On either side: an index below zero leads to the top of the address space.
bool BesideNull(const BadAccess& access) { return access.address() + kMappingBytes < 2 * kMappingBytes; }

Nearness Make(const BadAccess& access, Nearness::Grade grade, BadAccess::Place place, uint64_t distance) {
  Nearness nearness{grade, distance, access};
  nearness.access.set_place(place);
  nearness.access.set_distance(distance);
  if (place == BadAccess::PAST_END || place == BadAccess::BEFORE_START) nearness.stray = distance;
  return nearness;
}

// A signed index of 2^31 or more turns negative, and an unsigned one below zero turns huge.
Nearness Wrapped(const BadAccess& access, uint64_t pointer, const Object& memory, uint64_t known_element) {
  const Span span(access);
  for (const uint64_t element : {1, 2, 4, 8, 16}) {
    if (known_element != 0 && element != known_element) continue;
    const uint64_t period = element * kIndices;
    const bool below = span.begin < pointer;
    const uint64_t distance = below ? pointer - span.begin : span.begin - pointer;
    const uint64_t farthest = below ? period / 2 + kPageBytes : period - 1;
    if (distance > farthest) continue;
    const bool meant_inside = below && span.begin + period < memory.end();
    if (!meant_inside && farthest - distance > kMappingBytes) continue;
    Nearness nearness =
        Make(access, Nearness::kWrapped, below ? BadAccess::WRAPPED_BELOW : BadAccess::WRAPPED_ABOVE, distance);
    nearness.distance = meant_inside ? 0 : (farthest - distance) / (2 * kPageBytes);
    return nearness;
  }
  return {};
}

Nearness FarOutside(const BadAccess& access, uint64_t pointer, const Object& memory, uint64_t known_element) {
  if (Nearness wrapped = Wrapped(access, pointer, memory, known_element); wrapped.grade != Nearness::kNone)
    return wrapped;
  const auto [place, gap] = Span(access).Beside(memory);
  const bool counts = gap <= std::max(kFarBytes, memory.bytes) && !access.has_edge();
  return Make(access, counts ? Nearness::kFarOutside : Nearness::kNone, place, gap);
}

// Every grid reaches far beyond a counter, a table or a reduction's output.
bool SeemsIndexedByThread(const Work& work, uint64_t element, uint64_t bytes, uint64_t largest) {
  const auto size = static_cast<double>(bytes);
  return work.Covered(element) <= kLargestElement * size || (bytes >= largest && size > work.Covered(element, true));
}

Nearness Outside(const ProcessModel& model, const Work& work, const Pointer& pointer, const Object& memory,
                 const BadAccess& access, uint64_t largest) {
  const Span span(access);
  // Buffers lie side by side, so a misaligned address in one says nothing of its neighbours' kernels.
  if (access.cause() == BadAccess::MISALIGNED && model.state.memory().At(span.begin) != nullptr) return {};
  const auto [place, gap] = span.Beside(memory);
  const bool past = place == BadAccess::PAST_END;
  // An overrun of a block faults only at the end of its segment, and other blocks may lie between.
  const Object* segment = memory.IsBlock() && past ? model.state.memory().AllocationAt(memory.end() - 1) : nullptr;
  const bool past_segment =
      segment != nullptr && span.begin >= segment->end() && span.begin - segment->end() < kMappingBytes;
  const uint64_t element = ElementBytes(model, work, pointer);
  const bool just = gap < kMappingBytes || past_segment;
  const bool reached = past && work.Covered(element) > static_cast<double>(span.begin - pointer.address);
  Nearness nearness = just || reached ? Make(access, just ? Nearness::kJustOutside : Nearness::kFarOutside, place, gap)
                                      : FarOutside(access, pointer.address, memory, element);
  nearness.unsized = element == 0;
  if (reached) {
    if (SeemsIndexedByThread(work, element, memory.bytes, largest)) nearness.grade = Nearness::kGridReaches;
    nearness.stray = 0;
    nearness.access.set_grid_reaches(true);
  }
  return nearness;
}

// A pointer, and what it led to when its work was enqueued.
struct Given {
  Pointer pointer;
  const Object* memory = nullptr;
  const Released* released = nullptr;  // the same memory, if it is gone
};

Given Resolve(const AddressSpace& space, const Work& work, uint64_t enqueued, const Pointer& pointer) {
  if (!protocol::MayBeAddress(pointer.address)) return {pointer};
  const auto [live, released] = space.AsOf(pointer.address, enqueued);
  // PyTorch frees a tensor as soon as its last kernel is queued.
  const bool stale = released != nullptr && released->IsBlock() && pointer.place == fact::Pointer::INSIDE_ARGUMENT &&
                     released->released_at < work.call.entered;
  return released == nullptr || stale ? Given{pointer, live} : Given{pointer, released, released};
}

// A graph keeps the address of memory that has made way for other memory. That explains a page which only the old held.
Given AsCaptured(const AddressSpace& space, const Work& work, uint64_t enqueued, const Given& given, const Span& span) {
  const uint64_t captured = work.call.entered;
  if (given.memory == nullptr || given.memory->MadeBy(captured)) return given;
  const Released* old = space.AsOf(given.pointer.address, captured).released;
  const bool held_page = old != nullptr && old->AliveAt(captured) && span.Meets(*old);
  return held_page && space.AsOf(span.begin, enqueued).live == nullptr ? Given{given.pointer, old, old} : given;
}

// A struct's padding holds addresses from all over the host's heap, which lies between the GPU's mappings.
Nearness OfUnknownMemory(const Pointer& pointer, const BadAccess& access, bool on_host) {
  const Span span(access);
  const uint64_t ahead = span.BytesBehind(pointer.address);
  if (pointer.address >= span.end || ahead > (on_host ? kIndices : kMappingBytes)) return {};
  const bool loose = ahead > kMappingBytes && pointer.place == fact::Pointer::INSIDE_ARGUMENT;
  return Make(access, loose ? Nearness::kFarOutside : Nearness::kWithin, on_host ? BadAccess::HOST : BadAccess::NOWHERE,
              ahead);
}

Nearness Judge(const ProcessModel& model, const Work& work, uint64_t enqueued, const Given& given,
               const BadAccess& access, bool on_host, uint64_t largest) {
  const Span span(access);
  const auto& [pointer, memory, released] = given;
  if (pointer.address == 0) {
    if (pointer.place != fact::Pointer::ARGUMENT || !IsDeclared(model, work, pointer)) return {};
    if (BesideNull(access)) return Make(access, Nearness::kWithin, BadAccess::NULL_PAGE, span.begin);
    return span.begin < kIndices ? Make(access, Nearness::kBeyondNull, BadAccess::BEYOND_NULL, span.begin) : Nearness{};
  }
  if (!protocol::MayBeAddress(pointer.address))
    return NearnessOfShortPointer(model, work, enqueued, pointer, access, on_host);
  // A context's addresses may since have gone to the host, or to a library that allocates unseen and fills its structs.
  const bool retaken = released != nullptr && released->reclaimed &&
                       (pointer.place == fact::Pointer::INSIDE_ARGUMENT || (on_host && !released->IsHostMemory()));
  if (memory == nullptr || retaken) return OfUnknownMemory(pointer, access, on_host);
  Nearness nearness;
  if (!span.Meets(*memory)) {
    nearness = Outside(model, work, pointer, *memory, access, largest);
  } else if (released != nullptr && model.state.memory().AsOf(span.begin, enqueued).live == nullptr) {
    nearness = Make(access, Nearness::kWithin, BadAccess::RELEASED, 0);
  } else if (pointer.address < span.end) {
    nearness = Make(access, Nearness::kWithin, BadAccess::INSIDE, span.BytesBehind(pointer.address));
  } else {
    nearness = Make(access, Nearness::kFarOutside, BadAccess::INSIDE, 0);
  }
  if (nearness.access.has_place()) nearness.memory = released != nullptr ? *released : Released{*memory};
  return nearness;
}

}  // namespace

bool Nearness::IsRivalledBy(const Nearness& other) const {
  if (grade == kGridReaches) return other.grade == kGridReaches;
  const uint64_t margin = other.access.place() == access.place() ? kAsNearBytes : 0;
  return GoesByDistance() && other.stray <= kClearlyNearer * distance + margin;
}

void NameMemory(const ProcessModel& model, Nearness& nearness) {
  if (!nearness.memory) return;
  const Released& memory = *nearness.memory;
  *nearness.access.mutable_memory() = memory.release.api != nullptr && nearness.access.place() == BadAccess::RELEASED
                                          ? ObjectFact(model, memory)
                                          : ObjectFact(model, static_cast<const Object&>(memory));
}

Nearness PlaceAddress(const ProcessModel& model, const fact::BadAccess& access, bool on_host) {
  const Span span(access);
  const AddressSpace& space = model.state.memory();
  const Object* before = space.Before(span.begin);
  Nearness nearness = Make(access, Nearness::kNone, on_host ? BadAccess::HOST : BadAccess::NOWHERE, 0);
  if (BesideNull(access)) {
    nearness.access.set_place(BadAccess::NULL_PAGE);
  } else if (const Object* live = space.At(span.begin)) {
    nearness = Make(access, Nearness::kNone, BadAccess::INSIDE, span.begin - live->handle);
    nearness.memory = {*live};
  } else if (on_host) {
    return nearness;
  } else if (const Released* released = space.ReleasedWithin(span.begin, span.end);
             released != nullptr && !MayBeCompilers(model, *released)) {
    nearness.access.set_place(BadAccess::RELEASED);
    nearness.memory = *released;
  } else if (before != nullptr && span.begin - before->end() < kMappingBytes && !MayBeCompilers(model, *before)) {
    nearness = Make(access, Nearness::kNone, BadAccess::PAST_END, span.begin - before->end());
    nearness.memory = {*before};
  } else if (before != nullptr && access.cause() == BadAccess::UNMAPPED && !access.has_edge() && !before->pooled()) {
    // Not behind the stream-ordered pool, which ends at a multiple of 32 MiB too, but lies far from the stacks.
    if (const auto edge = EdgeOfWindow(span.begin, span.begin - before->end())) nearness.access.set_edge(*edge);
  }
  NameMemory(model, nearness);
  return nearness;
}

bool CopiesPage(const Work& work, const fact::BadAccess& access) {
  const Span span(access);
  return work.nature == Nature::kTransfer && std::ranges::any_of(work.extents, [&](const Extent& side) {
           return side.address < span.end && span.BytesBehind(side.address) < side.span;
         });
}

std::vector<Nearness> NearnessOfPointers(const ProcessModel& model, const Work& work, uint64_t enqueued,
                                         const fact::BadAccess& access, bool on_host) {
  if (!ShowsPointers(model, work) || (work.nature == Nature::kTransfer && !CopiesPage(work, access))) return {};
  const AddressSpace& space = model.state.memory();
  std::vector<Given> pointers;
  uint64_t largest = 0;
  ForEachReadPointer(model, work, [&](const Pointer& pointer) {
    const Given& given =
        pointers.emplace_back(AsCaptured(space, work, enqueued, Resolve(space, work, enqueued, pointer), Span(access)));
    if (given.memory != nullptr) largest = std::max(largest, given.memory->bytes);
  });
  std::vector<Nearness> all;
  for (const Given& given : pointers) {
    Nearness found = Judge(model, work, enqueued, given, access, on_host, largest);
    if (!found.access.has_place()) continue;
    *found.access.mutable_pointer() = PointerFact(given.pointer);
    all.push_back(std::move(found));
  }
  return all;
}

// Small variables share a mapping, which often lies right behind the program's buffers. A loop that overruns one of
// those ends just past the variables too, so only a large one counts as near.
Nearness NearnessOfVariable(const pb::UsedVariable& variable, const BadAccess& access) {
  const Object memory{.handle = variable.address(), .bytes = variable.bytes()};
  const Span span(access);
  if (span.Meets(memory)) return Make(access, Nearness::kWithin, BadAccess::INSIDE, span.BytesBehind(memory.handle));
  if (access.cause() == BadAccess::MISALIGNED) return {};
  const auto [place, gap] = span.Beside(memory);
  return gap < std::min(kMappingBytes, memory.bytes) ? Make(access, Nearness::kJustOutside, place, gap)
                                                     : FarOutside(access, memory.handle, memory, 0);
}

}  // namespace culprit
