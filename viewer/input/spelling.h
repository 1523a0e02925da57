// Culprit's own words, however they are typed, and the nearest right word for a wrong one.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace culprit {

// Trimmed, in lower case, with hyphens for underscores and spaces.
std::string Normalized(std::string_view word);

// "; did you mean X?", or nothing if no word is near.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& known);

// The word's index. Throws Problem, which calls it an unknown `what` and names the nearest word or all of them.
size_t LookUp(std::string_view word, std::span<const std::string_view> known, std::string_view what);

}  // namespace culprit
