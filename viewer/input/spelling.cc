#include "viewer/input/spelling.h"

#include <algorithm>
#include <cctype>

#include "collector/report/text.h"

namespace culprit {
namespace {

// Insertions, deletions, changes and swaps of neighbours.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] =
          std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string Normalized(std::string_view word) {
  std::string result = Trim(word);
  for (char& c : result)
    c = c == '_' || c == ' ' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& known) {
  constexpr size_t kLongestWord = 100;
  constexpr size_t kShortestPart = 4;
  const std::string typed = Normalized(word.substr(0, kLongestWord));
  const size_t tolerance = std::max<size_t>(1, typed.size() / 3);
  size_t best = tolerance + 3;
  std::string nearest;
  for (const std::string& candidate : known) {
    // Next best after a slip of the fingers is a word that was cut short or made longer, and then a part of one.
    size_t distance = EditDistance(typed, candidate);
    if (distance > tolerance) {
      const bool start = candidate.starts_with(typed) || typed.starts_with(candidate);
      const bool part = candidate.find(typed) != std::string::npos || typed.find(candidate) != std::string::npos;
      if (!part || std::min(typed.size(), candidate.size()) < kShortestPart) continue;
      distance = tolerance + (start ? 1 : 2);
    }
    if (distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : Format("; did you mean {}?", nearest);
}

size_t LookUp(std::string_view word, std::span<const std::string_view> known, std::string_view what) {
  const auto found = std::ranges::find(known, Normalized(word));
  if (found != known.end()) return static_cast<size_t>(found - known.begin());
  const std::vector<std::string> words(known.begin(), known.end());
  const std::string guess = DidYouMean(word, words);
  throw Problem(Format("unknown {} '{}'{}", what, word, guess.empty() ? "; use one of " + Join(words, ", ") : guess));
}

}  // namespace culprit
