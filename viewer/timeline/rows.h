// A process's threads or streams, and how busy each was over time, in a fixed amount of memory.
#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "viewer/timeline/timeline.h"

namespace culprit {

class TimelineRows {
 public:
  // The first few get a row of their own, and so do the `named` ones. The rest share one.
  explicit TimelineRows(std::set<uint32_t> named) : named_(std::move(named)) {}

  // An index that stays valid. `time` is where a new row's activity starts.
  size_t Find(uint32_t id, uint64_t time);
  TimelineRow& operator[](size_t index) { return rows_[index]; }
  [[nodiscard]] size_t size() const { return rows_.size(); }

  // The step that holds this time. The steps widen as time goes on.
  ActivityCell& CellAt(size_t index, uint64_t time);

  // Shares the time from `start` to `end` among the steps that it touches.
  void Spread(size_t index, uint64_t ActivityCell::*field, uint64_t start, uint64_t end);

  // Ordered by id, with at most `cells` steps each.
  std::vector<TimelineRow> Finish(size_t cells) &&;

 private:
  std::set<uint32_t> named_;
  std::vector<TimelineRow> rows_;
  std::unordered_map<uint32_t, size_t> indices_;
};

}  // namespace culprit
