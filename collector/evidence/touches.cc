#include "collector/evidence/touches.h"

#include <algorithm>
#include <cstdlib>

#include "collector/evidence/blame.h"
#include "collector/names/signature.h"
#include "collector/symbols/libraries.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

// A 32-bit member, and behind it padding with the upper half of an earlier pointer, make an address. A small number
// leads beside a multiple of 4 GiB, and most others to a place where few views begin.
bool MayBePaddedNumber(uint64_t word, const Object& memory) {
  constexpr int64_t kSmall = 1 << 20;
  constexpr uint64_t kViewAlignment = 16;
  return std::abs(int64_t{static_cast<int32_t>(word)}) < kSmall || (word - memory.handle) % kViewAlignment != 0;
}

}  // namespace

const Touches::Signature& Touches::SignatureOf(uint32_t kernel) {
  const auto [entry, is_new] = signatures_.try_emplace(kernel);
  Signature& signature = entry->second;
  if (!is_new) return signature;
  const std::string name = KernelName(model_, kernel);
  signature.table = libraries::TakesPointerTable(name);
  signature.collective = libraries::IsCollective(name);
  signature.indexing = libraries::IndexingLayoutOf(name);
  bool only_plain = true;
  for (const std::string& type : ParametersOf(model_, kernel).value_or(std::vector<std::string>())) {
    const bool pointer = IsPointerType(type);
    if (libraries::OperandsIn(type) != 0) signature.operands = signature.writes.size();
    signature.writes.push_back(!pointer ? Writes::kUnknown : PointsToConst(type) ? Writes::kNo : Writes::kMay);
    only_plain = only_plain && (pointer || type.find_first_of("<:ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos);
  }
  // A kernel has to put its result somewhere.
  if (only_plain && std::ranges::count(signature.writes, Writes::kMay) == 1)
    *std::ranges::find(signature.writes, Writes::kMay) = Writes::kYes;
  return signature;
}

// Another release may have another layout.
bool Touches::Shows(const libraries::IndexingLayout& layout) const {
  const auto leads_to_memory = [&](uint64_t offset) {
    return std::ranges::any_of(fields_, [&](const Field& f) { return f.offset == offset && f.memory != nullptr; });
  };
  return leads_to_memory(layout.table_bytes) && leads_to_memory(layout.SecondPointer());
}

// A struct is copied whole, with whatever lay on the stack in its padding and in the unused ends of its arrays: host
// addresses, and the pointers of earlier calls. In PyTorch 2.11 and its libraries the real ones stand side by side, at
// the struct's very start or at its end.
void Touches::AddStruct(const Signature& signature, uint64_t parameter) {
  constexpr uint64_t kWord = 8;
  constexpr uint64_t kSmallStruct = 16 * kWord;
  constexpr uint64_t kLeading = 4 * kWord;
  constexpr uint64_t kTrailing = 6 * kWord;
  constexpr ptrdiff_t kMostPointers = 12;
  const bool doubtful = signature.table || signature.operands.value_or(parameter) != parameter;
  const auto known = std::ranges::count_if(fields_, [](const Field& field) { return field.memory != nullptr; });
  const bool clean = std::ranges::all_of(fields_, &Field::plausible) && fields_.back().offset < kSmallStruct;
  size_t tail = fields_.size();
  while (tail > 0 && fields_[tail - 1].plausible && fields_[tail - 1].offset + kTrailing >= fields_.back().offset)
    --tail;
  const bool as_known = signature.indexing && Shows(*signature.indexing);
  bool leading = true;
  for (size_t i = 0; i < fields_.size(); ++i) {
    const Field& field = fields_[i];
    leading = leading && field.plausible && field.offset == i * kWord && field.offset < kLeading;
    if (!field.read) continue;
    const bool trailing = i >= tail && ((i > tail && fields_[i - 1].offset + kWord == field.offset) ||
                                        (i + 1 < fields_.size() && field.offset + kWord == fields_[i + 1].offset));
    const bool firm = as_known ? signature.indexing->HasPointerAt(field.offset)
                               : !doubtful && known <= kMostPointers && (clean || leading || trailing);
    touches_.push_back({field.memory, field.address, 0, Writes::kUnknown, firm, true});
  }
  fields_.clear();
}

const Object* Touches::MemoryAt(uint64_t address, const Work& work) const {
  const AddressSpace& space = model_.state.memory();
  if (when_ == kNow) return space.At(address);
  const auto [live, released] = space.AsOf(address, work.call.entered);
  return released != nullptr && released->AliveAt(work.call.entered) ? released : live;
}

const std::vector<Touch>& Touches::Of(const Work& work) {
  touches_.clear();
  for (const Extent& side : work.extents) {
    const Object* memory = MemoryAt(side.address, work);
    if (memory == nullptr || side.bytes == 0) continue;
    touches_.push_back({memory, side.address, side.span > side.bytes ? 1 : side.bytes,
                        side.written ? Writes::kYes : Writes::kNo, true, false});
  }
  if (work.nature == Nature::kKernel && !work.arguments.empty()) {
    const Signature& signature = SignatureOf(work.kernel);
    uint64_t parameter = 0;
    ForEachPointer(work, [&](const Pointer& pointer) {
      if (parameter != pointer.parameter && !fields_.empty()) AddStruct(signature, parameter);
      parameter = pointer.parameter;
      if (!protocol::MayBeAddress(pointer.address)) return;
      const Object* memory = MemoryAt(pointer.address, work);
      const bool read = memory != nullptr && MayBeRead(model_, work, pointer);
      if (pointer.place == fact::Pointer::INSIDE_ARGUMENT) {
        const bool plausible =
            memory != nullptr && (parameter == signature.operands || !MayBePaddedNumber(pointer.address, *memory));
        return fields_.push_back({pointer.offset, pointer.address, memory, plausible, read});
      }
      const Writes writes = parameter < signature.writes.size() ? signature.writes[parameter] : Writes::kUnknown;
      if (read) touches_.push_back({memory, pointer.address, 0, writes, !signature.table, false});
    });
    if (!fields_.empty()) AddStruct(signature, parameter);
  }
  std::erase_if(touches_, [](const Touch& touch) { return touch.memory->IsHostMemory(); });
  return touches_;
}

}  // namespace culprit
