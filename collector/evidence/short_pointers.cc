#include "collector/evidence/short_pointers.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <ranges>

#include "collector/evidence/blame.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

// With its sign or without.
bool FitsIn32Bits(uint64_t value) {
  const auto number = static_cast<int64_t>(value);
  return number >= std::numeric_limits<int32_t>::min() && number <= std::numeric_limits<uint32_t>::max();
}

// Any number is the low half of some address inside a large buffer, so only a start counts, and only one alone.
const Object* BeginningWith(const AddressSpace& space, uint64_t time, uint32_t low_half) {
  const Object* found = nullptr;
  bool several = false;
  for (const Level level : {Level::kAllocation, Level::kBlock}) {
    space.level(level).ForEachAliveAt(time, [&](const Object& memory) {
      if (static_cast<uint32_t>(memory.handle) != low_half) return;
      several = several || (found != nullptr && found->handle != memory.handle);
      found = &memory;
    });
  }
  return several ? nullptr : found;
}

}  // namespace

Nearness NearnessOfShortPointer(const ProcessModel& model, const Work& work, uint64_t enqueued, const Pointer& pointer,
                                const fact::BadAccess& access, bool on_host) {
  if (pointer.place != fact::Pointer::ARGUMENT || access.cause() != fact::BadAccess::UNMAPPED ||
      !FitsIn32Bits(pointer.address) || !FitsIn32Bits(access.address()))
    return {};
  const auto low_half = static_cast<uint32_t>(pointer.address);
  const auto page = static_cast<uint32_t>(access.address());
  if (low_half / kPageBytes > page / kPageBytes) return {};
  Nearness nearness{Nearness::kWithin, page - std::min(page, low_half), access};
  nearness.access.set_place(fact::BadAccess::SHORT_POINTER);
  const bool declared = IsDeclared(model, work, pointer);
  const bool may_be_cut =
      low_half >= protocol::kMappingBytes && (declared || nearness.distance <= protocol::kMappingBytes);
  const Object* const memory = may_be_cut ? BeginningWith(model.state.memory(), enqueued, low_half) : nullptr;
  if (memory != nullptr && nearness.distance < memory->bytes) {
    nearness.memory = {*memory};
    return nearness;
  }
  if (on_host) {
    nearness.access.set_place(fact::BadAccess::HOST);
  } else if (nearness.distance > protocol::kMappingBytes) {
    nearness.grade = Nearness::kBeyondNull;
  }
  return declared ? nearness : Nearness{};
}

void AddUntypedArguments(const ProcessModel& model, const Work& work, bool has_equals, fact::BadAccess& access) {
  constexpr size_t kMostNamed = 3;
  const bool unexplained = access.has_place() && !access.has_pointer() && !access.has_candidate() &&
                           !access.pointers_unsure() &&
                           (access.place() == fact::BadAccess::NULL_PAGE || access.place() == fact::BadAccess::NOWHERE);
  if (!unexplained || access.cause() != fact::BadAccess::UNMAPPED || ParametersOf(model, work.kernel) ||
      IsPrebuilt(model, work) || !IsOwnKernel(model, work))
    return;
  // A compiler checks the arguments of <<<>>>.
  const Site& site = model.sites.Of(work.call);
  const bool unchecked =
      work.call.api->driver() && (!site.installed() || site.launcher == libraries::Launcher::kUnchecked);
  std::vector<Pointer> found;
  ForEachReadPointer(model, work, [&](const Pointer& pointer) {
    const uint64_t page = pointer.address / kPageBytes * kPageBytes;
    if (pointer.place == fact::Pointer::ARGUMENT && (pointer.address == 0 || (unchecked && !has_equals)) &&
        FitsIn32Bits(pointer.address) && page <= access.address() && access.address() - page < protocol::kMappingBytes)
      found.push_back(pointer);
  });
  std::ranges::stable_sort(found, std::greater(), &Pointer::address);
  for (const Pointer& pointer : found | std::views::take(kMostNamed)) *access.add_untyped() = PointerFact(pointer);
}

}  // namespace culprit
