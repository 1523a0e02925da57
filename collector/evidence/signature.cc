#include "collector/evidence/signature.h"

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

}  // namespace culprit
