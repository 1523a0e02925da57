#include "collector/evidence/hidden_pointers.h"

#include <algorithm>
#include <map>

#include "collector/evidence/blame.h"
#include "collector/evidence/pointers.h"
#include "collector/names/signature.h"
#include "collector/symbols/libraries.h"

namespace culprit {

namespace {

using fact::BadAccess;

// Most kernels of frameworks and libraries take structs, and they are seldom the guilty ones. So only the program's own
// kernels are taken to keep a table in one.
HiddenPointers BySignature(const Site& site, const std::vector<std::string>& types, const Work& work,
                           bool optional_nulls) {
  const auto is_struct = [](const std::string& type) { return !libraries::HoldsOnlyNumbers(BaseType(type)); };
  const auto may_be_table = [&](const std::string& type) {
    return std::ranges::count(type, '*') > 1 || (!site.installed() && is_struct(type)) ||
           (site.caller == Owner::kUser && BaseType(type) == "void");
  };
  std::map<uint64_t, uint64_t> small;  // the arguments that are recorded whole; enums are among them
  ForEachPointer(work, [&](const Pointer& pointer) {
    if (pointer.place == fact::Pointer::ARGUMENT) small[pointer.parameter] = pointer.address;
  });
  HiddenPointers hidden = HiddenPointers::kNone;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!small.contains(i)) {
      if ((optional_nulls || !site.installed()) && is_struct(types[i])) hidden = HiddenPointers::kNulls;
    } else if (small[i] != 0 && IsPointerType(types[i]) && may_be_table(types[i])) {
      return HiddenPointers::kLoaded;
    }
  }
  return hidden;
}

HiddenPointers ByParameters(const ProcessModel& model, const Site& site, const Work& work, bool optional_nulls) {
  if (const auto types = ParametersOf(model, work.kernel)) return BySignature(site, *types, work, optional_nulls);
  return optional_nulls || IsOwnKernel(model, work) ? HiddenPointers::kNulls : HiddenPointers::kNone;
}

// One kernel of a CUDA library often serves the plain call and the batched one, so there the call decides.
HiddenPointers ByCode(const ProcessModel& model, const Site& site, const Work& work) {
  const bool follows = std::ranges::count(model.definitions.pointer_followers.kernels(), work.kernel) != 0;
  return follows && !site.in_vendor_function ? HiddenPointers::kLoaded : HiddenPointers::kNone;
}

// A library packs the pointers of the line that calls it into structs, and checks few of them.
HiddenPointers ByLibrary(const Site& site) {
  if (libraries::TakesArraysOfPointers(site.entry)) return HiddenPointers::kLoaded;
  return site.own && libraries::IsVendorFunction(site.entry) ? HiddenPointers::kNulls : HiddenPointers::kNone;
}

}  // namespace

HiddenPointers HiddenPointersOf(const ProcessModel& model, const Work& work, bool optional_nulls) {
  if (work.nature != Nature::kKernel) return HiddenPointers::kNone;
  if (MayLaunch(model, work) || !ShowsPointers(model, work)) return HiddenPointers::kLoaded;
  const Site& site = model.sites.Of(work.call);
  return std::max({ByParameters(model, site, work, optional_nulls), ByCode(model, site, work), ByLibrary(site)});
}

Nearness NearestUnclaimed(const ProcessModel& model, const Nearness& alone, std::vector<uint64_t> shown) {
  Nearness nearest = {.access = alone.access};
  if (alone.access.place() == BadAccess::RELEASED) {
    nearest.stray = 0;
    return nearest;
  }
  std::ranges::sort(shown);
  const auto claimed = [&](const Object& memory) {
    const auto first = std::ranges::lower_bound(shown, memory.handle);
    return first != shown.end() && *first < memory.end();
  };
  const uint64_t page = alone.access.address();
  const Object* memory = model.state.memory().Before(page);
  while (memory != nullptr && (claimed(*memory) || memory->end() > page || MayBeCompilers(model, *memory)))
    memory = model.state.memory().Before(memory->handle);
  if (memory == nullptr) return nearest;
  nearest.access.set_place(BadAccess::PAST_END);
  nearest.stray = page - memory->end();
  nearest.memory = {*memory};
  NameMemory(model, nearest);
  return nearest;
}

// An optional argument is often null in an innocent kernel.
bool MayExplain(HiddenPointers hidden, const Nearness& unclaimed, const Nearness& argument) {
  if (argument.grade == Nearness::kNone || argument.access.cause() != BadAccess::UNMAPPED) return false;
  if (IsThroughNull(argument.access)) return hidden != HiddenPointers::kNone;
  return hidden == HiddenPointers::kLoaded && argument.GoesByDistance() &&
         (argument.grade == Nearness::kFarOutside || argument.IsRivalledBy(unclaimed));
}

}  // namespace culprit
