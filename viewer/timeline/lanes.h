// A process's threads or streams, and how busy each was over time, in a fixed amount of memory.
#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "viewer/timeline/timeline.h"

namespace culprit {

class Lanes {
 public:
  // The first few get a lane of their own, and so do the `named` ones. The rest share one.
  explicit Lanes(std::set<uint32_t> named) : named_(std::move(named)) {}

  // An index that stays valid. `time` is where a new lane's activity starts.
  size_t Find(uint32_t id, uint64_t time);
  TimelineLane& operator[](size_t index) { return lanes_[index]; }
  [[nodiscard]] size_t size() const { return lanes_.size(); }

  // The step that holds this time. The steps widen as time goes on.
  ActivityCell& CellAt(size_t index, uint64_t time);

  // Shares the time from `start` to `end` among the steps that it touches.
  void Spread(size_t index, uint64_t ActivityCell::*field, uint64_t start, uint64_t end);

  // Ordered by id, with at most `cells` steps each.
  std::vector<TimelineLane> Finish(size_t cells) &&;

 private:
  std::set<uint32_t> named_;
  std::vector<TimelineLane> lanes_;
  std::unordered_map<uint32_t, size_t> indices_;
};

}  // namespace culprit
