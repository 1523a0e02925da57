// Shell patterns, in which all knowledge of particular libraries is written.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace culprit::libraries {

inline bool Matches(std::string_view text, std::initializer_list<const char*> patterns) {
  const std::string terminated(text);
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return fnmatch(pattern, terminated.c_str(), 0) == 0; });
}

}  // namespace culprit::libraries
