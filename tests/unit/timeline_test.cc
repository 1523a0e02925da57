// The parts that keep a timeline small, on inputs far beyond their limits.
#include <gtest/gtest.h>

#include <protozero/pbf_reader.hpp>
#include <sstream>

#include "viewer/render/perfetto/process_tracks.h"
#include "viewer/timeline/live_objects.h"
#include "viewer/timeline/plan.h"
#include "viewer/timeline/rows.h"

namespace culprit {
namespace {

uint64_t CallsIn(const ProcessPlan& plan) {
  uint64_t calls = 0;
  for (const CallWindow& window : plan.windows) calls += window.last - window.first + 1;
  return calls;
}

uint64_t WindowSizeAt(const ProcessPlan& plan, uint64_t call) {
  for (const CallWindow& window : plan.windows) {
    if (window.first <= call && call <= window.last) return window.last - window.first + 1;
  }
  return 0;
}

TEST(TimelinePlan, KeepsEveryCallUpToTheBudget) {
  const auto plans = PlanTimeline({.processes = {{.calls = 999}, {.calls = 0}, {.calls = 1}}}, 1000);
  EXPECT_EQ(CallsIn(plans[0]), 999);
  EXPECT_EQ(CallsIn(plans[1]), 0);
  EXPECT_EQ(CallsIn(plans[2]), 1);
}

TEST(TimelinePlan, SpendsMoreOnErrorsThanOnNotesAndNothingFarFromBoth) {
  const Report report{.processes = {{.calls = 10'000'000}, {.calls = 10'000'000}},
                      .findings = {{.severity = Severity::kError, .related = {{.call = 3'000'000}}, .call = 2'000'000},
                                   {.severity = Severity::kNote, .call = 4'000'000}}};
  const auto plans = PlanTimeline(report, 10'000);
  EXPECT_LE(CallsIn(plans[0]) + CallsIn(plans[1]), 10'000);
  EXPECT_GT(CallsIn(plans[0]) + CallsIn(plans[1]), 9'900);
  EXPECT_EQ(WindowSizeAt(plans[0], 2'000'000), WindowSizeAt(plans[0], 3'000'000));
  EXPECT_GT(WindowSizeAt(plans[0], 2'000'000), WindowSizeAt(plans[0], 4'000'000));
  EXPECT_GT(WindowSizeAt(plans[0], 4'000'000), 0);
  EXPECT_GT(WindowSizeAt(plans[1], 10'000'000), 0);
  EXPECT_EQ(WindowSizeAt(plans[1], 2'000'000), 0);
}

TEST(TimelinePlan, KeepsEachFindingsCallEvenBeyondTheBudget) {
  Report report{.processes = {{.calls = 100'000}}};
  for (uint64_t call = 100; call < 50'000; call += 100) report.findings.push_back({.call = call});
  const auto plans = PlanTimeline(report, 10);
  for (const Finding& finding : report.findings) EXPECT_EQ(WindowSizeAt(plans[0], finding.call), 1);
}

TEST(TimelineRows, LoseNoTimeAsTheirStepsWiden) {
  TimelineRows rows({});
  const size_t row = rows.Find(7, 500);
  for (uint64_t start = 500; start < 100'000'000'000; start += 1'000'000) {
    ++rows.CellAt(row, start).calls;
    rows.Spread(row, &ActivityCell::busy_ns, start, start + 333'333);
  }
  const TimelineRow finished = std::move(rows).Finish(100).front();
  ActivityCell total;
  for (const ActivityCell& cell : finished.activity) {
    EXPECT_LE(cell.busy_ns, finished.activity_step);
    total = {.calls = total.calls + cell.calls, .busy_ns = total.busy_ns + cell.busy_ns};
  }
  EXPECT_LE(finished.activity.size(), 100);
  EXPECT_EQ(total.calls, 100'000);
  EXPECT_EQ(total.busy_ns, uint64_t{100'000} * 333'333);
}

TEST(TimelineRows, AreSharedByACrowdExceptByThoseThatFindingsName) {
  TimelineRows rows({900});
  for (uint32_t id = 1; id <= 1000; ++id) rows.Find(id, 0);
  EXPECT_LT(rows.size(), 40);
  EXPECT_EQ(rows[rows.Find(900, 0)].id, 900);
  EXPECT_EQ(rows[rows.Find(901, 0)].id, 0);
  EXPECT_EQ(std::move(rows).Finish(0).back().id, 0);
}

TEST(TimelineLiveObjects, KeepABriefPeakAndTheLastLevel) {
  LiveObjects live;
  for (uint64_t i = 0; i < 50'000; ++i) {
    const uint64_t bytes = i == 12'345 ? 1'000'000 : 10;
    live.Add({1, "device-memory", bytes, true, i * 100});
    if (i != 7) live.Add({1, "device-memory", bytes, false, i * 100 + 1});
  }
  const std::vector<LiveStep> steps = std::move(live).Finish(64, {false, false}).at(0).steps;
  EXPECT_LE(steps.size(), 64);
  EXPECT_EQ(steps.back().after.bytes, 10);
  for (const LiveStep& step : steps) {
    EXPECT_EQ(step.peak.bytes == 1'000'010, step.start <= 1'234'500 && 1'234'500 <= step.end);
  }
}

TEST(TimelineLiveObjects, PreferTheSitesOfFindingsToLargerOnes) {
  LiveObjects live;
  for (uint32_t site = 0; site < 10; ++site) live.Add({site, "device-memory", site, true, 0});
  std::vector<bool> named(10);
  named[2] = true;
  const std::vector<LiveSeries> kept = std::move(live).Finish(32, named);
  ASSERT_EQ(kept.size(), 2);
  EXPECT_EQ(kept[0].site, 2);
  EXPECT_EQ(kept[1].site, 9);
}

TEST(PerfettoSummary, GivesTheRateOfCallsOverTime) {
  const TimelineRow row{.id = 1, .activity_start = 100, .activity_step = 1'000'000, .activity = {{3}, {0}, {8}}};
  const Timeline timeline{.processes = {{.summarised = {{11, 100, 3'000'100}}, .threads = {row}}}};
  std::ostringstream out;
  PacketWriter writer(out);
  WriteProcessTracks(writer, writer.AddTrack(0, "process"), 5, {}, timeline, 0);

  enum Field : uint8_t { kTimestamp = 8, kTrackEvent = 11, kCounterValue = 30 };
  std::vector<std::pair<uint64_t, int64_t>> rates;
  const std::string bytes = out.str();
  for (protozero::pbf_reader trace(bytes); trace.next();) {
    protozero::pbf_reader packet = trace.get_message();
    if (!packet.next(kTimestamp)) continue;
    const uint64_t time = packet.get_uint64();
    ASSERT_TRUE(packet.next(kTrackEvent));
    if (auto event = packet.get_message(); event.next(kCounterValue)) rates.emplace_back(time, event.get_int64());
  }
  EXPECT_EQ(rates, (decltype(rates){{105, 3000}, {1'000'105, 0}, {2'000'105, 8000}, {3'000'105, 0}}));
}

}  // namespace
}  // namespace culprit
