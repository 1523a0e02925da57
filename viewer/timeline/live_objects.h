// A process's live objects over time, by the site that made them.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "viewer/timeline/timeline.h"

namespace culprit {

class LiveObjects {
 public:
  struct Change {
    uint32_t site = 0;
    std::string_view resource;  // one of kResourceNames
    uint64_t bytes = 0;
    bool alive = false;
    uint64_t time = 0;
  };

  void Add(const Change& change);

  // Keeps as many series as `steps` in all can draw: first those whose site is `named`, then the largest.
  std::vector<LiveSeries> Finish(size_t steps, const std::vector<bool>& named) &&;
  [[nodiscard]] size_t size() const { return series_.size(); }

 private:
  struct Series : LiveSeries {
    uint64_t grain_ns = 1;  // changes within one such interval share a step
  };

  static void Shorten(Series& series, size_t steps);

  std::map<std::pair<uint32_t, std::string_view>, Series> series_;
};

}  // namespace culprit
