#include "collector/evidence/pointers.h"

#include <algorithm>
#include <map>

#include "collector/evidence/blame.h"
#include "collector/names/signature.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

constexpr size_t kMaxOddPointers = 4;

}  // namespace

fact::Pointer PointerFact(const Pointer& pointer) {
  fact::Pointer fact;
  fact.set_place(pointer.place);
  fact.set_parameter(pointer.parameter);
  fact.set_address(pointer.address);
  return fact;
}

uint64_t ElementBytes(const ProcessModel& model, const Work& work, const Pointer& pointer) {
  static const std::map<std::string, uint64_t, std::less<>> kSizes = {
      {"bool", 1},   {"char", 1},    {"short", 2},   {"__half", 2},    {"__nv_bfloat16", 2}, {"int", 4},
      {"float", 4},  {"__half2", 4}, {"long", 8},    {"long long", 8}, {"double", 8},        {"int2", 8},
      {"float2", 8}, {"int4", 16},   {"float4", 16}, {"double2", 16}};
  if (pointer.place != fact::Pointer::ARGUMENT) return 0;
  const auto types = ParametersOf(model, work.kernel);
  if (!types || pointer.parameter >= types->size()) return 0;
  const std::string& type = (*types)[pointer.parameter];
  if (std::ranges::count(type, '*') != 1) return 0;
  const auto found = kSizes.find(BaseType(type));
  return found != kSizes.end() ? found->second : 0;
}

bool ShowsPointers(const ProcessModel& model, const Work& work) {
  return work.nature != Nature::kKernel || model.sites.Of(work.call).offloader != libraries::Offloader::kGcc;
}

bool MayBeCompilers(const ProcessModel& model, const Object& memory) {
  constexpr uint64_t kLargestTable = 4096;
  return memory.bytes <= kLargestTable && model.sites.Of(memory.creation).ByDirective();
}

bool MayBeRead(const ProcessModel& model, const Work& work, const Pointer& pointer) {
  const uint64_t key = pointer.place == fact::Pointer::INSIDE_ARGUMENT
                           ? protocol::KeyInStruct(pointer.parameter, pointer.offset)
                           : protocol::KeyOfArgument(pointer.parameter);
  return work.nature != Nature::kKernel || !std::ranges::binary_search(model.definitions.UnreadWords(work.kernel), key);
}

bool IsDeclared(const ProcessModel& model, const Work& work, const Pointer& pointer) {
  if (pointer.place != fact::Pointer::ARGUMENT) return pointer.place != fact::Pointer::INSIDE_ARGUMENT;
  const auto types = ParametersOf(model, work.kernel);
  if (!types || pointer.parameter >= types->size()) return protocol::LooksLikeAddress(pointer.address);
  return IsPointerType((*types)[pointer.parameter]);
}

fact::Pointer PointerFact(const ProcessModel& model, const Pointer& pointer, const Released& memory) {
  fact::Pointer fact = PointerFact(pointer);
  *fact.mutable_released() = ObjectFact(model, memory);
  return fact;
}

PointerVerdict JudgePointers(const ProcessModel& model, const Work& work, const CallRef& enqueued_by) {
  const AddressSpace& memory = model.state.memory();
  PointerVerdict verdict;
  const auto note = [&](PointerVerdict::Suspicion suspicion, fact::Pointer pointer) {
    verdict.suspicion = std::max(verdict.suspicion, suspicion);
    if (verdict.odd.size() < kMaxOddPointers) verdict.odd.push_back(std::move(pointer));
  };
  ForEachReadPointer(model, work, [&](const Pointer& pointer) {
    if (const Object* live = memory.At(pointer.address)) {
      verdict.into_pool = verdict.into_pool || model.holdings.KindOf(*live) == HeldAs::kUnseenPool;
      // A freed block still lies in its segment. A struct may hold a stale pointer to one.
      if (live->IsBlock() || pointer.place == fact::Pointer::INSIDE_ARGUMENT ||
          memory.ReleasedAt(pointer.address) == nullptr)
        return;
    }
    const bool declared = IsDeclared(model, work, pointer);
    const bool argument = declared && pointer.place == fact::Pointer::ARGUMENT;
    if (const Released* released = memory.ReleasedAt(pointer.address)) {
      // A later free either waited for this work or was queued behind it. Only an unmap does neither.
      if (released->released_at > enqueued_by.entered && released->resource != pb::RESOURCE_MAPPING) return;
      note(declared ? PointerVerdict::kReleased : PointerVerdict::kPerhapsReleased,
           PointerFact(model, pointer, *released));
      if (declared && !verdict.dangling && !released->IsBlock()) verdict.dangling = *released;
    } else if (argument && pointer.address == 0) {
      if (!model.sites.Of(work.call).installed()) note(PointerVerdict::kNull, PointerFact(pointer));
    } else if (argument && memory.At(pointer.address - 1) == nullptr) {
      note(PointerVerdict::kUnknown, PointerFact(pointer));
    }
  });
  verdict.into_pool = verdict.into_pool && verdict.suspicion == PointerVerdict::kNone;
  return verdict;
}

}  // namespace culprit
