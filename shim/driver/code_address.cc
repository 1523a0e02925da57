#include "shim/driver/code_address.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "shim/protocol/addresses.h"
#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

constexpr uint64_t kCodeAlignment = 128;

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

// Unlike ReadCarefully<Words>, it keeps what lies before the end of a mapping.
template <typename Words>
Words WordsAt(uint64_t address) {
  Words words{};
  protocol::ReadCarefully(address, words.data(), sizeof words);
  return words;
}

bool MayBeObject(const Mappings& mappings, uint64_t address) {
  return address % sizeof address == 0 && mappings.Holds(address, false);
}

std::string TextAt(const Mappings& mappings, uint64_t address) {
  constexpr size_t kLongestName = 1 << 20;
  std::string text;
  std::array<char, 4096> piece{};
  for (bool more = mappings.Holds(address, false); more && text.size() < kLongestName;) {
    const size_t read = protocol::ReadCarefully(address + text.size(), piece.data(), piece.size());
    const size_t length = strnlen(piece.data(), read);
    text.append(piece.data(), length);
    more = length == piece.size();
  }
  return text;
}

}  // namespace

std::vector<NamedFunction> FindFunctions(const Mappings& mappings, uint64_t module, const NamedFunction& kernel) {
  constexpr size_t kMostObjects = 200'000;  // a few for each function
  using Piece = std::array<uint64_t, 128>;
  const auto model = WordsAt<FunctionObject>(kernel.handle);
  const auto names_it = [&](uint64_t word) { return TextAt(mappings, word) == kernel.name; };
  const auto module_word = static_cast<size_t>(std::ranges::find(model, module) - model.begin());
  const auto name_word = static_cast<size_t>(std::ranges::find_if(model, names_it) - model.begin());
  if (module_word == model.size() || name_word == model.size()) return {};

  std::map<uint64_t, bool> seen;  // whether each is a function
  std::vector<NamedFunction> found;
  const auto is_function = [&](uint64_t address) {
    if (!MayBeObject(mappings, address) || seen.size() >= kMostObjects) return false;
    const auto [entry, is_new] = seen.try_emplace(address);
    if (is_new) {
      const auto object = WordsAt<FunctionObject>(address);
      entry->second = object[module_word] == module;
      if (entry->second) found.push_back({address, TextAt(mappings, object[name_word])});
    }
    return entry->second;
  };
  // A table's length is not known, so it is taken to end with the first piece that leads to no function.
  std::set<uint64_t> searched;
  const auto search = [&](uint64_t table) {
    while (MayBeObject(mappings, table) && searched.insert(table).second &&
           std::ranges::count_if(WordsAt<Piece>(table), is_function) != 0)
      table += sizeof(Piece);
  };
  for (const uint64_t part : WordsAt<Piece>(module)) {
    search(part);
    if (MayBeObject(mappings, part)) std::ranges::for_each(WordsAt<Piece>(part), search);
  }
  return found;
}

std::optional<CodePlace> FindCode(std::span<const FunctionCode> functions, uint64_t pc) {
  if (pc % protocol::kInstructionBytes != 0) return std::nullopt;
  std::vector<FunctionObject> objects(functions.size());
  for (size_t i = 0; i < functions.size(); ++i) objects[i] = WordsAt<FunctionObject>(functions[i].handle);
  std::optional<CodePlace> found;
  for (size_t word = 0; word < FunctionObject().size(); ++word) {
    const std::optional<CodePlace> place = Try(functions, objects, word, pc);
    if (place && found && place != found) return std::nullopt;
    if (place) found = place;
  }
  return found;
}

}  // namespace culprit::shim
