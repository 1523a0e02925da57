#include "shim/driver/code_address.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

constexpr uint64_t kCodeAlignment = 128;
constexpr uint64_t kInstructionBytes = 16;

using FunctionObject = std::array<uint64_t, 64>;

// Where the address lies, if this word of each object is its code's start.
std::optional<CodePlace> Try(std::span<const FunctionCode> functions, std::span<const FunctionObject> objects,
                             size_t word, uint64_t pc) {
  std::vector<std::tuple<uint32_t, uint64_t, uint64_t>> ranges;
  std::optional<CodePlace> place;
  for (size_t i = 0; i < functions.size(); ++i) {
    const uint64_t start = objects[i][word];
    if (start == 0) continue;  // it is in a graph that was never instantiated
    if (start % kCodeAlignment != 0) return std::nullopt;
    ranges.emplace_back(functions[i].context, start, start + functions[i].bytes);
    if (pc - start >= functions[i].bytes) continue;
    if (place) return std::nullopt;
    place = {i, pc - start};
  }
  std::ranges::sort(ranges);
  const auto overlap = [](const auto& first, const auto& second) {
    return std::get<0>(first) == std::get<0>(second) && std::get<2>(first) > std::get<1>(second);
  };
  return std::ranges::adjacent_find(ranges, overlap) == ranges.end() ? place : std::nullopt;
}

}  // namespace

std::optional<CodePlace> FindCode(std::span<const FunctionCode> functions, uint64_t pc) {
  if (pc % kInstructionBytes != 0) return std::nullopt;
  std::vector<FunctionObject> objects(functions.size());
  for (size_t i = 0; i < functions.size(); ++i)
    protocol::ReadCarefully(functions[i].handle, objects[i].data(), sizeof objects[i]);
  std::optional<CodePlace> found;
  for (size_t word = 0; word < FunctionObject().size(); ++word) {
    const std::optional<CodePlace> place = Try(functions, objects, word, pc);
    if (place && found && place != found) return std::nullopt;
    if (place) found = place;
  }
  return found;
}

}  // namespace culprit::shim
