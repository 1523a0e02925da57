#include "collector/evidence/signature.h"

#include <algorithm>

namespace culprit {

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

}  // namespace culprit
