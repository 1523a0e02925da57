#include "collector/checks/pointers.h"

#include <algorithm>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

constexpr size_t kMaxLines = 4;

// The types between the last pair of parentheses; nothing for a C name.
std::optional<std::vector<std::string>> ParameterTypes(const std::string& function) {
  if (!function.ends_with(')')) return std::nullopt;
  std::vector<std::string> types;
  int depth = 0;
  for (size_t end = function.size() - 1, at = end; at-- > 0;) {
    const char c = function[at];
    if (depth == 0 && (c == ',' || c == '(')) {
      types.insert(types.begin(), function.substr(at + 1, end - at - 1));
      if (c == '(') return types;
      end = at;
    } else if (c == ')' || c == '>' || c == '}') {
      ++depth;
    } else if (c == '(' || c == '<' || c == '{') {
      --depth;
    }
  }
  return std::nullopt;
}

bool LooksLikeAddress(uint64_t value) { return value >= uint64_t{1} << 40 && value < uint64_t{1} << 47; }

}  // namespace

std::string Pointer::Name() const {
  if (place == Place::kDestination) return "the destination";
  if (place == Place::kSource) return "the source";
  return Format(place == Place::kArgument ? "argument {}" : "a field of argument {}", parameter + 1);
}

bool IsDeclared(const Scene& scene, const Work& work, const Pointer& pointer) {
  if (pointer.place != Pointer::Place::kArgument) return pointer.place != Pointer::Place::kInsideArgument;
  const auto types = ParameterTypes(KernelName(scene, work.kernel));
  if (!types || pointer.parameter >= types->size()) return LooksLikeAddress(pointer.address);
  const std::string& type = (*types)[pointer.parameter];
  return type.ends_with('*') || type.ends_with("restrict") || type.ends_with("* const");
}

std::string DescribeDangling(const Scene& scene, const Pointer& pointer, const Released& memory) {
  return Format("{} points into {} allocated at {} and {} at {}", pointer.Name(), ObjectName(memory),
                At(scene, memory.creation), memory.resource == pb::RESOURCE_MAPPING ? "unmapped" : "freed",
                At(scene, memory.release));
}

PointerVerdict JudgePointers(const Scene& scene, const Work& work, const CallRef& enqueued_by) {
  const Objects& objects = scene.state.objects();
  PointerVerdict verdict;
  bool in_pool = false;
  const auto note = [&](int suspicion, std::string line) {
    verdict.suspicion = std::max(verdict.suspicion, suspicion);
    if (verdict.evidence.size() < kMaxLines) verdict.evidence.push_back(std::move(line));
  };
  ForEachPointer(work, [&](const Pointer& pointer) {
    if (const Object* memory = objects.MemoryAt(pointer.address)) {
      in_pool = in_pool || scene.sites.Of(memory->creation).installed();
      return;
    }
    const bool declared = IsDeclared(scene, work, pointer);
    if (const Released* memory = objects.ReleasedMemoryAt(pointer.address)) {
      // A later free either waited for this work or was queued behind it. Only an unmap does neither.
      if (memory->released_at > enqueued_by.entered && memory->resource != pb::RESOURCE_MAPPING) return;
      note(declared ? 4 : 3, DescribeDangling(scene, pointer, *memory));
      if (declared && !verdict.dangling) verdict.dangling = *memory;
    } else if (declared && pointer.place == Pointer::Place::kArgument && pointer.address == 0) {
      if (!scene.sites.Of(work.call).installed()) note(1, pointer.Name() + " is null");
    } else if (declared && pointer.place == Pointer::Place::kArgument &&
               objects.MemoryAt(pointer.address - 1) == nullptr) {
      note(2,
           Format("{} ({:#x}) points into no memory that CUDA was seen to allocate", pointer.Name(), pointer.address));
    }
  });
  if (in_pool && verdict.suspicion == 0) {
    verdict.evidence.emplace_back("its pointers lead into a framework's own pool, inside which lifetimes are unknown");
  }
  return verdict;
}

}  // namespace culprit
