// Values as people type them, on the command line and in settings. Each parser throws Problem with the right form.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace culprit {

// At commas; trimmed, and without empty items.
std::vector<std::string> SplitList(std::string_view text);

uint64_t ParseNumber(std::string_view text, uint64_t least = 0, uint64_t most = UINT64_MAX);

// "500us", "1.5 ms", "60s", "2min", "1h", in nanoseconds. A bare number is refused unless its unit is given here.
uint64_t ParseDuration(std::string_view text, std::string_view bare_unit = {});

// "500M", "2 GiB", "1.5GB" or a number of bytes; every unit is a power of 1024. Zero, for no limit, is always allowed.
uint64_t ParseSizeLimit(std::string_view text, uint64_t least);

// With * ? and [...]. Text that equals the pattern always matches, whatever characters it holds.
bool MatchesGlob(const std::string& pattern, const std::string& text);

}  // namespace culprit
