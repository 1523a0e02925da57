#include "collector/names/numba.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "collector/names/signature.h"
#include "shim/protocol/argument_key.h"

namespace culprit::numba {
namespace {

constexpr std::string_view kFirstTag = "[abi:v";
constexpr std::string_view kLocals = "_3clocals_3e::";
constexpr size_t kMostWords = 4096;  // of eight bytes each, a kernel cannot take more
constexpr int kDeepestTuple = 8;

constexpr auto kOneWord = std::to_array<std::string_view>({"bool", "signed char", "unsigned char", "short",
                                                           "unsigned short", "int", "unsigned int", "long long",
                                                           "unsigned long long", "half", "float", "double", "void"});

// "Array" and {"float", "2", "C", "mutable", "aligned"}
struct Type {
  explicit Type(const std::string& text) : name(text.substr(0, text.find('<'))) {
    if (name.size() == text.size()) return;
    const size_t end = text.find_last_not_of(' ', text.size() - 2) + 1;
    parts = ParameterTypes('(' + text.substr(0, end).substr(std::min(end, name.size() + 1)) + ')').value_or(parts);
  }

  [[nodiscard]] bool IsArray() const { return name == "Array" && parts.size() == 5; }
  [[nodiscard]] bool IsPointer() const { return name == "Record" || name.ends_with("_2a"); }  // "_2a" stands for '*'
  [[nodiscard]] bool IsNumber() const {
    return std::ranges::count(kOneWord, name) != 0 || name.starts_with("datetime64_") ||
           name.starts_with("timedelta64_") || name.starts_with("IntEnum_3c");
  }

  // An array's dimensions, or a uniform tuple's length.
  [[nodiscard]] size_t Count() const { return std::min(std::strtoul(parts[1].c_str(), nullptr, 10), kMostWords); }

  std::string name;
  std::vector<std::string> parts;
};

// Appends, for each word that a launch passes for the type, whether it is a pointer.
bool AddWords(const Type& type, std::vector<bool>& words, int depth = 0) {
  if (depth > kDeepestTuple) return false;
  if (type.IsArray()) {
    words.insert(words.end(), {false, false, false, false, true});
    words.resize(words.size() + 2 * type.Count());
  } else if (type.IsPointer() || type.IsNumber()) {
    words.push_back(type.IsPointer());
  } else if (type.name == "complex64" || type.name == "complex128") {
    words.resize(words.size() + 2);
  } else if (type.name == "UniTuple" && type.parts.size() == 2) {
    std::vector<bool> member;
    if (!AddWords(Type(type.parts[0]), member, depth + 1) || member.size() * type.Count() > kMostWords) return false;
    for (size_t i = type.Count(); i > 0; --i) words.insert(words.end(), member.begin(), member.end());
  } else if (type.name != "Tuple" || !std::ranges::all_of(type.parts, [&](const std::string& part) {
               return AddWords(Type(part), words, depth + 1);
             })) {
    return false;
  }
  return words.size() <= kMostWords;
}

}  // namespace

bool IsItsName(std::string_view function) {
  const size_t at = function.find(kFirstTag);
  return at != std::string_view::npos && at < function.find_first_of("<(") &&
         function.substr(std::min(function.find(']', at), function.size())).starts_with("][abi:");
}

std::string ReadableName(std::string_view function) {
  std::string name(function);
  if (!IsItsName(function)) return name;
  const size_t tags = name.find(kFirstTag);
  name.erase(tags, name.find('(') - tags);
  return Without(name, kLocals);
}

std::optional<uint64_t> Signature::KeyOf(uint64_t word) const {
  const uint64_t index = protocol::ArgumentIndex(word);
  return !protocol::IsInStruct(word) && index < keys.size() ? keys[index] : std::nullopt;
}

std::optional<Signature> SignatureOf(const std::string& function) {
  auto types = IsItsName(function) ? ParameterTypes(function) : std::nullopt;
  if (!types) return std::nullopt;
  Signature signature{std::move(*types), {}};
  for (size_t index = 0; index < signature.types.size(); ++index) {
    std::string& text = signature.types[index];
    const Type type(text);
    std::vector<bool> words;
    if (!AddWords(type, words) || signature.keys.size() + words.size() > kMostWords) return std::nullopt;
    const bool is_pointer = type.IsArray() || type.IsPointer();
    size_t members = 0;
    for (const bool points : words) {
      auto& key = signature.keys.emplace_back();
      if (type.IsNumber() || (points && is_pointer)) {
        key = protocol::KeyOfArgument(index);
      } else if (points) {
        key = protocol::KeyInStruct(index, sizeof(uint64_t) * members++);
      }
    }
    if (type.IsArray()) text = type.parts[0] + (type.parts[3] == "readonly" ? " const" : "");
    if (is_pointer) text += '*';
  }
  return signature;
}

}  // namespace culprit::numba
