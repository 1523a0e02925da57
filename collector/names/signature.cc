#include "collector/names/signature.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace culprit {

std::string Demangle(std::string name) {
  // With -rdc, nvcc calls what is private to a file __nv_static_N_FILE_SYMBOL, where FILE has N characters.
  constexpr std::string_view kStatic = "__nv_static_";
  if (name.starts_with(kStatic)) {
    const size_t file = std::strtoul(&name[kStatic.size()], nullptr, 10);
    const size_t prefix = kStatic.size() + std::to_string(file).size() + file + 2;
    if (file < prefix && prefix < name.size()) name.erase(0, prefix);
  }
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                         std::free);
  return text != nullptr ? text.get() : name;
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
