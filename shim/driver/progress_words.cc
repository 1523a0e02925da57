#include "shim/driver/progress_words.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "shim/driver/mappings.h"
#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

// How far each of the three objects is searched.
constexpr size_t kRootBytes = 256;
constexpr size_t kObjectBytes = 2048;
constexpr size_t kDescriptorBytes = 512;
constexpr size_t kPairBytes = 12;
constexpr size_t kMostPaths = 32;
constexpr int32_t kFarthestBehind = -(1 << 16);  // what a full queue can leave a word behind by, and more

std::string Copy(uint64_t address, size_t bytes) {
  std::string copy(bytes, '\0');
  copy.resize(protocol::ReadCarefully(address, copy.data(), bytes));
  return copy;
}

protocol::Word PairIn(std::string_view bytes) {
  protocol::Word word;
  std::memcpy(&word.address, bytes.data(), sizeof word.address);
  std::memcpy(&word.value, bytes.data() + sizeof word.address, sizeof word.value);
  return word;
}

template <typename Visit>
void ForEachPointer(const Mappings& mappings, uint64_t object, size_t bytes, Visit visit) {
  const std::string copy = Copy(object, bytes);
  for (uint32_t at = 0; at + sizeof(uint64_t) <= copy.size(); at += sizeof(uint64_t)) {
    uint64_t pointer = 0;
    std::memcpy(&pointer, copy.data() + at, sizeof pointer);
    if (pointer % sizeof pointer == 0 && mappings.Holds(pointer, false)) visit(at, pointer);
  }
}

// The GPU reaches pinned host memory under the host's own addresses.
bool MayBeWord(const Mappings& mappings, protocol::Word word) {
  if (word.value == 0 || word.address % sizeof(uint32_t) != 0 || !mappings.Holds(word.address, true)) return false;
  const auto now = protocol::ReadCarefully<uint32_t>(word.address);
  return now && word.Lead(*now) <= 0 && word.Lead(*now) > kFarthestBehind;
}

}  // namespace

std::vector<WordPath> FindWordPaths(const void* root) {
  const Mappings mappings;
  std::vector<WordPath> paths;
  ForEachPointer(mappings, reinterpret_cast<uintptr_t>(root), kRootBytes, [&](uint32_t first, uint64_t object) {
    ForEachPointer(mappings, object, kObjectBytes, [&](uint32_t second, uint64_t descriptor) {
      const std::string copy = Copy(descriptor, kDescriptorBytes);
      for (uint32_t at = 0; at + kPairBytes <= copy.size() && paths.size() < kMostPaths; at += sizeof(uint32_t)) {
        if (MayBeWord(mappings, PairIn(std::string_view(copy).substr(at)))) paths.push_back({first, second, at});
      }
    });
  });
  // The longer a step, the likelier that it has left its object for a neighbour, which another stream would not have.
  std::ranges::stable_sort(paths, {}, &WordPath::to_pair);
  return paths;
}

std::optional<WordSource> WordSource::Open(const void* root, const WordPath& path) {
  WordSource source;
  source.path_ = path;
  source.root_ = reinterpret_cast<uintptr_t>(root);
  source.object_ = protocol::ReadCarefully<uint64_t>(source.root_ + path.to_object).value_or(0);
  source.descriptor_ = protocol::ReadCarefully<uint64_t>(source.object_ + path.to_descriptor).value_or(0);
  return source.ReadCarefully() ? std::optional(source) : std::nullopt;
}

std::optional<protocol::Word> WordSource::ReadCarefully() const {
  const auto bytes = protocol::ReadCarefully<std::array<char, kPairBytes>>(pair());
  return bytes ? std::optional(PairIn({bytes->data(), bytes->size()})) : std::nullopt;
}

}  // namespace culprit::shim
