#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "shim/protocol/host.h"

namespace culprit::shim {

// The process's writable mappings. A search of the driver's objects keeps to the private ones: reading a device's
// registers could have effects.
class Mappings {
 public:
  Mappings() {
    const std::string maps = protocol::ReadSmallFile("/proc/self/maps", SIZE_MAX);
    for (size_t at = 0; at < maps.size(); at = std::min(maps.find('\n', at), maps.size()) + 1) {
      const char* const last = maps.data() + maps.size();
      uint64_t start = 0;
      uint64_t end = 0;
      const char* const dash = std::from_chars(maps.data() + at, last, start, 16).ptr;
      const std::string_view rights(std::from_chars(std::min(dash + 1, last), last, end, 16).ptr, last);
      if (rights.starts_with(" rw-")) by_end_[end] = {start, rights.starts_with(" rw-s")};
    }
  }

  [[nodiscard]] bool Holds(uint64_t address, bool shared) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.start <= address && found->second.shared == shared;
  }

 private:
  struct Mapping {
    uint64_t start;
    bool shared;
  };
  std::map<uint64_t, Mapping> by_end_;
};

}  // namespace culprit::shim
