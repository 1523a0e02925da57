#include "viewer/timeline/live_objects.h"

#include <algorithm>
#include <tuple>

namespace culprit {
namespace {

constexpr size_t kMostSteps = 512;
constexpr size_t kFewestSteps = 16;
constexpr size_t kMostSeries = 200;

Amount Higher(const Amount& a, const Amount& b) { return {std::max(a.count, b.count), std::max(a.bytes, b.bytes)}; }

void Append(std::vector<LiveStep>& steps, const LiveStep& step, uint64_t grain_ns) {
  if (steps.empty() || steps.back().start / grain_ns != step.start / grain_ns) {
    steps.push_back(step);
  } else {
    steps.back() = {steps.back().start, step.end, Higher(steps.back().peak, step.peak), step.after};
  }
}

}  // namespace

void LiveObjects::Shorten(Series& series, size_t steps) {
  while (series.steps.size() > steps) {
    series.grain_ns *= 2;
    for (const LiveStep& step : std::exchange(series.steps, {})) Append(series.steps, step, series.grain_ns);
  }
}

void LiveObjects::Add(const Change& change) {
  Series& series = series_[{change.site, change.resource}];
  const LiveStep last = series.steps.empty() ? LiveStep() : series.steps.back();
  Amount level = last.after;
  if (change.alive) {
    level = {level.count + 1, level.bytes + change.bytes};
    ++series.created;
  } else if (level.count != 0) {
    level = {level.count - 1, level.bytes - std::min(level.bytes, change.bytes)};
  }
  series.peak = Higher(series.peak, level);
  const uint64_t time = std::max(change.time, last.end);
  Append(series.steps, {time, time, level, level}, series.grain_ns);
  Shorten(series, kMostSteps);
}

std::vector<LiveSeries> LiveObjects::Finish(size_t steps, const std::vector<bool>& named) && {
  std::vector<Series> ranked;
  for (auto& [key, series] : series_) {
    std::tie(series.site, series.resource) = key;
    ranked.push_back(std::move(series));
  }
  std::ranges::stable_sort(ranked, std::greater(), [&](const Series& series) {
    return std::tuple(static_cast<bool>(named[series.site]), series.peak.bytes, series.peak.count);
  });
  const size_t kept = std::min(ranked.size(), std::clamp<size_t>(steps / kFewestSteps, 1, kMostSeries));
  std::vector<LiveSeries> live;
  for (size_t i = 0; i < kept; ++i) {
    Shorten(ranked[i], std::max(kFewestSteps, steps / kept));
    live.push_back(static_cast<const LiveSeries&>(ranked[i]));
  }
  return live;
}

}  // namespace culprit
