#include "collector/evidence/assertion.h"

#include <algorithm>
#include <span>
#include <sstream>

namespace culprit {

Assertion::Assertion(const std::string& text) {
  const size_t end = text.find(": block: [");
  if (end == std::string::npos) return;
  if (const size_t start = text.find(": "); start < end) function = text.substr(start + 2, end - start - 2);
  std::istringstream rest(text.substr(end));
  for (size_t i = 0; i < indices.size(); ++i) rest.ignore(std::ssize(text), i % 3 == 0 ? '[' : ',') >> indices[i];
  if (rest.get() != ']') indices = {};
}

bool Assertion::LiesOutside(const Work& launch) const {
  const auto within = [](uint32_t index, uint32_t size) { return index < size || size == 0; };  // zero: not recorded
  return !std::ranges::equal(indices, std::span(launch.shape).first(indices.size()), within);
}

}  // namespace culprit
