#include "collector/names/signature.h"

#define HAVE_DECL_BASENAME 1  // or else libiberty declares it in another way than glibc
#include <libiberty/demangle.h>

#include <algorithm>
#include <cstdlib>

namespace culprit {
namespace {

// The demangler takes stack in proportion to a symbol's length, and a short one can stand for a very long name.
constexpr size_t kLongestSymbol = 16 << 10;
constexpr size_t kLongestName = 1 << 20;

void AppendPiece(const char* piece, size_t size, void* to) {
  auto& name = *static_cast<std::string*>(to);
  if (name.size() <= kLongestName) name.append(piece, size);
}

}  // namespace

std::string Demangle(std::string name) {
  // With -rdc, nvcc calls what is private to a file __nv_static_N_FILE_SYMBOL, where FILE has N characters.
  constexpr std::string_view kStatic = "__nv_static_";
  if (name.starts_with(kStatic)) {
    const size_t file = std::strtoul(&name[kStatic.size()], nullptr, 10);
    const size_t prefix = kStatic.size() + std::to_string(file).size() + file + 2;
    if (file < prefix && prefix < name.size()) name.erase(0, prefix);
  }
  if (!name.starts_with("_Z") || name.size() > kLongestSymbol) return name;
  // The C++ runtime's own copy of this demangler gives up at 1,024 characters, which many templates' symbols exceed.
  std::string text;
  const bool understood =
      cplus_demangle_v3_callback(name.c_str(), DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, AppendPiece, &text) != 0;
  return understood && text.size() <= kLongestName ? text : name;
}

// The types between the last pair of parentheses.
std::optional<std::vector<std::string>> ParameterTypes(const std::string& function) {
  if (!function.ends_with(')')) return std::nullopt;
  std::vector<std::string> types;
  int depth = 0;
  for (size_t end = function.size() - 1, at = end; at-- > 0;) {
    const char c = function[at];
    if (depth == 0 && (c == ',' || c == '(')) {
      const size_t start = at + (function[at + 1] == ' ' ? 2 : 1);
      types.insert(types.begin(), function.substr(start, end - start));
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

std::string_view BaseType(std::string_view type) {
  type = type.substr(0, std::min({type.find('*'), type.find(" const"), type.find(" volatile")}));
  if (type.starts_with("unsigned ") || type.starts_with("signed ")) type.remove_prefix(type.find(' ') + 1);
  return type;
}

std::string Without(std::string text, std::string_view part) {
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos;) text.erase(at, part.size());
  return text;
}

}  // namespace culprit
