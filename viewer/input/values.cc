#include "viewer/input/values.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

#include "collector/report/text.h"
#include "viewer/input/spelling.h"

namespace culprit {

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    if (std::string item = Trim(text.substr(start, end - start)); !item.empty()) items.push_back(std::move(item));
  }
  return items;
}

uint64_t ParseNumber(std::string_view text, uint64_t least, uint64_t most) {
  const std::string digits = Trim(text);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || value < least || value > most) {
    const std::string limits =
        most == UINT64_MAX ? Format("of {} or more", least) : Format("from {} to {}", least, most);
    throw Problem(Format("'{}' is not a whole number {}", text, limits));
  }
  return value;
}

uint64_t ParseDuration(std::string_view text, std::string_view bare_unit) {
  constexpr std::array<std::pair<std::string_view, double>, 10> kUnits = {{
      {"ns", 1},
      {"us", 1e3},
      {"µs", 1e3},  // the micro sign
      {"μs", 1e3},  // the Greek letter
      {"ms", 1e6},
      {"s", 1e9},
      {"sec", 1e9},
      {"m", 60e9},
      {"min", 60e9},
      {"h", 3600e9},
  }};
  constexpr double kLongest = 1e18;
  const std::string trimmed = Trim(text);
  double value = -1;
  const char* end = std::from_chars(trimmed.data(), trimmed.data() + trimmed.size(), value).ptr;
  std::string unit = Normalized({end, trimmed.data() + trimmed.size()});
  if (unit.empty()) unit = value == 0 ? "s" : bare_unit;
  for (const auto& [name, ns] : kUnits) {
    if (name == unit && value >= 0 && value * ns <= kLongest) return static_cast<uint64_t>(std::llround(value * ns));
  }
  throw Problem(Format("'{}' is not a duration; write a number and a unit, as in 500us, 1.5ms, 60s or 2min", text));
}

uint64_t ParseSizeLimit(std::string_view text, uint64_t least) {
  const std::string trimmed = Trim(text);
  double number = -1;
  const char* const end = trimmed.data() + trimmed.size();
  std::string unit = Trim({std::from_chars(trimmed.data(), end, number, std::chars_format::fixed).ptr, end});
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  const size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit.front());
  const std::string rest = unit.empty() ? "" : unit.substr(1);
  const bool known = power != std::string_view::npos && (rest.empty() || (power != 0 && (rest == "b" || rest == "ib")));
  const double bytes = known ? std::ldexp(number, 10 * static_cast<int>(power)) : -1;
  if (std::isnan(bytes) || bytes < 0 || bytes > 1e18)
    throw Problem(Format("\"{}\" is no size; write it as 500MiB or 2GiB", text));
  if (bytes != 0 && bytes < static_cast<double>(least))
    throw Problem(Format("\"{}\" is less than the smallest limit, {}", text, Bytes(least)));
  return static_cast<uint64_t>(bytes);
}

bool MatchesGlob(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace culprit
