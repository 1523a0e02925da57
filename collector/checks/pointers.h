// The addresses that a piece of work was given, and what is known of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collector/checks/check.h"

namespace culprit {

struct Pointer {
  enum class Place : uint8_t { kArgument, kInsideArgument, kDestination, kSource };
  Place place;
  uint64_t parameter;  // from 0
  uint64_t address;

  [[nodiscard]] std::string Name() const;  // "argument 1"
};

// Every value that may be an address; only IsDeclared tells a pointer from a number.
template <typename Visit>
void ForEachPointer(const Work& work, Visit visit) {
  if (work.destination != 0) visit(Pointer{Pointer::Place::kDestination, 0, work.destination});
  if (work.source != 0) visit(Pointer{Pointer::Place::kSource, 0, work.source});
  for (size_t i = 0; i + 1 < work.arguments.size(); i += 2) {
    const auto place = work.arguments[i] % 2 == 0 ? Pointer::Place::kArgument : Pointer::Place::kInsideArgument;
    visit(Pointer{place, work.arguments[i] / 2, work.arguments[i + 1]});
  }
}

// Whether it is a pointer by the kernel's signature, or where there is none by its looks.
bool IsDeclared(const Scene& scene, const Work& work, const Pointer& pointer);

struct PointerVerdict {
  int suspicion = 0;  // 0 if nothing is odd; the higher, the odder
  std::vector<std::string> evidence;

  // Memory that a declared pointer led into although the work could not count on it any more.
  std::optional<Released> dangling;
};

PointerVerdict JudgePointers(const Scene& scene, const Work& work, const CallRef& enqueued_by);

std::string DescribeDangling(const Scene& scene, const Pointer& pointer, const Released& memory);

}  // namespace culprit
