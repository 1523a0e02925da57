#include "collector/evidence/nearness.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>

#include "collector/evidence/blame.h"
#include "collector/evidence/pointers.h"
#include "collector/symbols/elf_file.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

using fact::BadAccess;
using protocol::kMappingBytes;

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kFarBytes = uint64_t{64} << 20;  // or the memory's own size, if that is more
constexpr uint64_t kIndices = uint64_t{1} << 32;

// The bytes of which the access touched one.
struct Span {
  explicit Span(const BadAccess& access)
      : begin(std::min(access.address(), UINT64_MAX / 2)),
        end(begin + (access.cause() == BadAccess::UNMAPPED ? kPageBytes : 1)) {}

  [[nodiscard]] bool Meets(const Object& memory) const { return begin < memory.end() && memory.handle < end; }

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
  return gap <= std::max(kFarBytes, memory.bytes) ? Make(access, Nearness::kFarOutside, place, gap) : Nearness{};
}

bool GridReaches(const Work& work, uint64_t element, uint64_t bytes) {
  const double threads = std::accumulate(work.shape.begin(), work.shape.begin() + 6, 1.0, std::multiplies());
  return threads * static_cast<double>(element) > static_cast<double>(bytes);
}

Nearness Outside(const ProcessModel& model, const Work& work, const Pointer& pointer, const Object& memory,
                 const BadAccess& access) {
  const Span span(access);
  // Buffers lie side by side, so a misaligned address in one says nothing of its neighbours' kernels.
  if (access.cause() == BadAccess::MISALIGNED && model.state.memory().At(span.begin) != nullptr) return {};
  const auto [place, gap] = span.Beside(memory);
  const bool past = place == BadAccess::PAST_END;
  const uint64_t element = ElementBytes(model, work, pointer);
  if (past && GridReaches(work, element, span.begin - pointer.address)) {
    Nearness nearness = Make(access, Nearness::kGridReaches, place, gap);
    nearness.access.set_grid_reaches(true);
    return nearness;
  }
  // An overrun of a block faults only at the end of its segment, and other blocks may lie between.
  const Object* segment = memory.IsBlock() && past ? model.state.memory().AllocationAt(memory.end() - 1) : nullptr;
  const bool past_segment =
      segment != nullptr && span.begin >= segment->end() && span.begin - segment->end() < kMappingBytes;
  if (gap < kMappingBytes || past_segment) return Make(access, Nearness::kJustOutside, place, gap);
  return FarOutside(access, pointer.address, memory, element);
}

Nearness Judge(const ProcessModel& model, const Work& work, const Pointer& pointer, const BadAccess& access,
               bool on_host) {
  const Span span(access);
  const AddressSpace& space = model.state.memory();
  if (pointer.address == 0) {
    if (pointer.place != fact::Pointer::ARGUMENT || !IsDeclared(model, work, pointer)) return {};
    if (BesideNull(access)) return Make(access, Nearness::kWithin, BadAccess::NULL_PAGE, 0);
    return span.begin < kIndices ? Make(access, Nearness::kBeyondNull, BadAccess::BEYOND_NULL, 0) : Nearness{};
  }
  if (!protocol::MayBeAddress(pointer.address)) return {};
  const uint64_t ahead = span.begin - std::min(span.begin, pointer.address);
  const Released* released = space.ReleasedAt(pointer.address);
  // PyTorch frees a tensor as soon as its last kernel is queued.
  if (released != nullptr && released->IsBlock() && pointer.place == fact::Pointer::INSIDE_ARGUMENT &&
      released->released_at < work.call.entered)
    released = nullptr;
  const Object* live = space.At(pointer.address);
  Nearness nearness;
  if (released != nullptr && span.Meets(*released) && space.At(span.begin) == nullptr) {
    nearness = Make(access, Nearness::kWithin, BadAccess::RELEASED, 0);
  } else if (const Object* memory = released != nullptr ? released : live) {
    nearness = !span.Meets(*memory)         ? Outside(model, work, pointer, *memory, access)
               : pointer.address < span.end ? Make(access, Nearness::kWithin, BadAccess::INSIDE, ahead)
                                            : Make(access, Nearness::kFarOutside, BadAccess::INSIDE, 0);
  } else if (pointer.address < span.end && ahead <= (on_host ? kIndices : kMappingBytes)) {
    return Make(access, Nearness::kWithin, on_host ? BadAccess::HOST : BadAccess::NOWHERE, ahead);
  }
  if (nearness.grade != Nearness::kNone) nearness.memory = released != nullptr ? *released : Released{*live};
  return nearness;
}

void NameMemory(const ProcessModel& model, Nearness& nearness) {
  if (!nearness.memory) return;
  const Released& memory = *nearness.memory;
  *nearness.access.mutable_memory() = memory.release.api != nullptr && nearness.access.place() == BadAccess::RELEASED
                                          ? ObjectFact(model, memory)
                                          : ObjectFact(model, static_cast<const Object&>(memory));
}

bool TellsMore(const Nearness& one, const Nearness& other) {
  return one.grade != Nearness::kNone && std::tie(one.grade, other.distance) > std::tie(other.grade, one.distance);
}

BadAccess::Candidate AsCandidate(const BadAccess& access, uint64_t bytes) {
  BadAccess::Candidate candidate;
  candidate.set_bytes(bytes);
  candidate.set_place(access.place());
  candidate.set_distance(access.distance());
  if (access.has_pointer()) *candidate.mutable_pointer() = access.pointer();
  return candidate;
}

void AddCandidate(BadAccess::Candidate candidate, BadAccess& access) {
  *access.mutable_candidate() = std::move(candidate);
  access.clear_grid_reaches();
}

Nearness NearestPointer(const ProcessModel& model, const Work& work, const fact::BadAccess& access, bool on_host) {
  // A copy touches only the bytes that it names.
  const Span span(access);
  const auto touches = [&](const Extent& side) {
    return side.address < span.end && span.begin - std::min(span.begin, side.address) < side.span;
  };
  if (work.nature == Nature::kTransfer && std::ranges::none_of(work.extents, touches)) return {};
  Nearness best;
  Nearness unsized;  // whether the grid reaches beyond this one cannot be told
  ForEachPointer(work, [&](const Pointer& pointer) {
    Nearness found = Judge(model, work, pointer, access, on_host);
    if (found.grade == Nearness::kNone) return;
    *found.access.mutable_pointer() = PointerFact(pointer);
    if (found.grade == Nearness::kJustOutside && TellsMore(found, unsized) && ElementBytes(model, work, pointer) == 0)
      unsized = found;
    if (TellsMore(found, best)) best = std::move(found);
  });
  if (best.grade == Nearness::kGridReaches && unsized.memory && unsized.distance < best.distance)
    AddCandidate(AsCandidate(unsized.access, unsized.memory->bytes), best.access);
  NameMemory(model, best);
  return best;
}

// Small variables share a mapping, which often lies right behind the program's buffers. A loop that overruns one of
// those ends just past the variables too, so only a large one counts as near.
Nearness JudgeVariable(const pb::UsedVariable& variable, const BadAccess& access) {
  const Object memory{.handle = variable.address(), .bytes = variable.bytes()};
  const Span span(access);
  if (span.Meets(memory))
    return Make(access, Nearness::kWithin, BadAccess::INSIDE, span.begin - std::min(span.begin, memory.handle));
  if (access.cause() == BadAccess::MISALIGNED) return {};
  const auto [place, gap] = span.Beside(memory);
  return gap < std::min(kMappingBytes, memory.bytes) ? Make(access, Nearness::kJustOutside, place, gap)
                                                     : FarOutside(access, memory.handle, memory, 0);
}

// As in the source. nvcc puts a static one into a namespace for its file, and with -rdc calls it
// __nv_static_N_FILE_SYMBOL, where FILE has N characters.
std::string VariableName(std::string symbol) {
  constexpr std::string_view kStatic = "__nv_static_";
  if (symbol.starts_with(kStatic)) {
    const size_t file = std::strtoul(&symbol[kStatic.size()], nullptr, 10);
    symbol.erase(0, kStatic.size() + std::to_string(file).size() + file + 2);
  }
  const std::string name = Demangle(symbol);
  const size_t scope = name.find("::");
  return name.starts_with("_INTERNAL_") && scope != std::string::npos ? name.substr(scope + 2) : name;
}

Nearness NearestVariable(const ProcessModel& model, const Work& work, uint64_t report_ns, const BadAccess& access) {
  Nearness best;
  const pb::UsedVariable* nearest = nullptr;
  const auto [first, end] = model.definitions.used_variables.equal_range({report_ns, work.kernel});
  for (auto entry = first; entry != end; ++entry) {
    Nearness found = JudgeVariable(entry->second, access);
    if (!TellsMore(found, best)) continue;
    best = std::move(found);
    nearest = &entry->second;
  }
  if (nearest == nullptr) return best;
  BadAccess::Candidate candidate = AsCandidate(best.access, nearest->bytes());
  candidate.set_variable(VariableName(nearest->name()));
  AddCandidate(std::move(candidate), best.access);
  return best;
}

bool IsOverrun(BadAccess::Place place) {
  return place == BadAccess::PAST_END || place == BadAccess::BEFORE_START || place == BadAccess::WRAPPED_BELOW ||
         place == BadAccess::WRAPPED_ABOVE;
}

}  // namespace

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
  } else if (const Released* released = space.ReleasedWithin(span.begin, span.end)) {
    nearness.access.set_place(BadAccess::RELEASED);
    nearness.memory = *released;
  } else if (before != nullptr && span.begin - before->end() < kMappingBytes) {
    nearness = Make(access, Nearness::kNone, BadAccess::PAST_END, span.begin - before->end());
    nearness.memory = {*before};
  }
  NameMemory(model, nearness);
  return nearness;
}

Nearness NearestOf(const ProcessModel& model, const Work& work, const pb::FaultReport& report,
                   const fact::BadAccess& access, const Nearness& alone) {
  Nearness pointer = NearestPointer(model, work, access, report.on_host());
  Nearness variable = NearestVariable(model, work, report.time_ns(), access);
  const bool pointer_suffices =
      pointer.grade == Nearness::kWithin || (pointer.grade >= variable.grade && pointer.distance <= variable.distance);
  if (variable.grade == Nearness::kNone || pointer_suffices) return pointer;
  if (variable.grade == Nearness::kWithin) return variable;
  Nearness rival = pointer.grade != Nearness::kNone ? pointer : alone;
  if (!IsOverrun(rival.access.place())) {
    // That the page is the host's or was freed tells more than a variable far from it.
    return variable.grade > Nearness::kFarOutside || rival.access.place() == BadAccess::NOWHERE ? variable : pointer;
  }
  AddCandidate(variable.access.candidate(), rival.access);
  if (TellsMore(variable, rival)) std::tie(rival.grade, rival.distance) = std::tie(variable.grade, variable.distance);
  return rival;
}

}  // namespace culprit
