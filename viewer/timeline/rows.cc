#include "viewer/timeline/rows.h"

#include <algorithm>

namespace culprit {
namespace {

constexpr size_t kFirstRows = 32;
constexpr size_t kMostRows = 96;
constexpr size_t kMostCells = 4096;
constexpr uint64_t kFinestStepNs = 1000;

void DoubleStep(TimelineRow& row) {
  std::vector<ActivityCell> wider((row.activity.size() + 1) / 2);
  for (size_t i = 0; i < row.activity.size(); ++i) {
    const ActivityCell& part = row.activity[i];
    ActivityCell& whole = wider[i / 2];
    whole = {whole.calls + part.calls, whole.failed + part.failed, whole.busy_ns + part.busy_ns,
             whole.hidden_ns + part.hidden_ns};
  }
  row.activity = std::move(wider);
  row.activity_step *= 2;
}

size_t IndexAt(const TimelineRow& row, uint64_t time) {
  return (std::max(time, row.activity_start) - row.activity_start) / row.activity_step;
}

}  // namespace

size_t TimelineRows::Find(uint32_t id, uint64_t time) {
  if (const auto found = indices_.find(id); found != indices_.end()) return found->second;
  if (id != 0 && rows_.size() >= (named_.contains(id) ? kMostRows : kFirstRows)) return Find(0, time);
  rows_.push_back({.id = id, .activity_start = time, .activity_step = kFinestStepNs});
  return indices_[id] = rows_.size() - 1;
}

ActivityCell& TimelineRows::CellAt(size_t index, uint64_t time) {
  TimelineRow& row = rows_[index];
  size_t cell = IndexAt(row, time);
  for (; cell >= kMostCells; cell /= 2) DoubleStep(row);
  if (cell >= row.activity.size()) row.activity.resize(cell + 1);
  return row.activity[cell];
}

void TimelineRows::Spread(size_t index, uint64_t ActivityCell::*field, uint64_t start, uint64_t end) {
  CellAt(index, end);
  TimelineRow& row = rows_[index];
  const size_t last = IndexAt(row, end);  // whose own end may lie beyond 64 bits, in a damaged trace
  for (size_t cell = IndexAt(row, start); start < end; ++cell) {
    const uint64_t until = cell == last ? end : row.activity_start + (cell + 1) * row.activity_step;
    row.activity[cell].*field += until - start;
    start = until;
  }
}

std::vector<TimelineRow> TimelineRows::Finish(size_t cells) && {
  for (TimelineRow& row : rows_) {
    if (cells == 0) row.activity.clear();
    while (row.activity.size() > cells) DoubleStep(row);
    row.activity.shrink_to_fit();
  }
  // Subtracting one puts the shared row last.
  std::ranges::sort(rows_, {}, [](const TimelineRow& row) { return row.id - 1; });
  return std::move(rows_);
}

}  // namespace culprit
