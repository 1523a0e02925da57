#include "viewer/timeline/lanes.h"

#include <algorithm>

namespace culprit {
namespace {

constexpr size_t kFirstLanes = 32;
constexpr size_t kMostLanes = 96;
constexpr size_t kMostCells = 4096;
constexpr uint64_t kFinestStepNs = 1000;

void DoubleStep(TimelineLane& lane) {
  std::vector<ActivityCell> wider((lane.activity.size() + 1) / 2);
  for (size_t i = 0; i < lane.activity.size(); ++i) {
    const ActivityCell& part = lane.activity[i];
    ActivityCell& whole = wider[i / 2];
    whole = {whole.calls + part.calls, whole.failed + part.failed, whole.busy_ns + part.busy_ns,
             whole.hidden_ns + part.hidden_ns};
  }
  lane.activity = std::move(wider);
  lane.activity_step *= 2;
}

size_t IndexAt(const TimelineLane& lane, uint64_t time) {
  return (std::max(time, lane.activity_start) - lane.activity_start) / lane.activity_step;
}

}  // namespace

size_t Lanes::Find(uint32_t id, uint64_t time) {
  if (const auto found = indices_.find(id); found != indices_.end()) return found->second;
  if (id != 0 && lanes_.size() >= (named_.contains(id) ? kMostLanes : kFirstLanes)) return Find(0, time);
  lanes_.push_back({.id = id, .activity_start = time, .activity_step = kFinestStepNs});
  return indices_[id] = lanes_.size() - 1;
}

ActivityCell& Lanes::CellAt(size_t index, uint64_t time) {
  TimelineLane& lane = lanes_[index];
  size_t cell = IndexAt(lane, time);
  for (; cell >= kMostCells; cell /= 2) DoubleStep(lane);
  if (cell >= lane.activity.size()) lane.activity.resize(cell + 1);
  return lane.activity[cell];
}

void Lanes::Spread(size_t index, uint64_t ActivityCell::*field, uint64_t start, uint64_t end) {
  CellAt(index, end);
  TimelineLane& lane = lanes_[index];
  for (size_t cell = IndexAt(lane, start); start < end; ++cell) {
    const uint64_t until = std::min(end, lane.activity_start + (cell + 1) * lane.activity_step);
    lane.activity[cell].*field += until - start;
    start = until;
  }
}

std::vector<TimelineLane> Lanes::Finish(size_t cells) && {
  for (TimelineLane& lane : lanes_) {
    if (cells == 0) lane.activity.clear();
    while (lane.activity.size() > cells) DoubleStep(lane);
    lane.activity.shrink_to_fit();
  }
  // Subtracting one puts the shared lane last.
  std::ranges::sort(lanes_, {}, [](const TimelineLane& lane) { return lane.id - 1; });
  return std::move(lanes_);
}

}  // namespace culprit
