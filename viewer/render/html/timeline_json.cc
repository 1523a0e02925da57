#include "viewer/render/html/timeline_json.h"

#include <nlohmann/json.hpp>

namespace culprit {
namespace {

using Json = nlohmann::json;

template <typename Item, typename Convert>
Json ListOf(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(std::invoke(convert, item));
  return list;
}

// Long lists are stored by column, which compresses far better. Rising numbers are stored as differences.
template <typename Item>
Json Differences(const std::vector<Item>& items, uint64_t Item::*field) {
  uint64_t last = 0;
  return ListOf(items, [&](const Item& item) {
    const auto difference = static_cast<int64_t>(item.*field - last);
    last = item.*field;
    return difference;
  });
}

// From the call's start; null where it is not known.
Json Delays(const std::vector<TimelineCall>& calls, uint64_t TimelineCall::*field) {
  return ListOf(calls, [&](const TimelineCall& call) {
    return call.*field == 0 ? Json() : Json(static_cast<int64_t>(call.*field - call.start));
  });
}

Json CallsJson(const std::vector<TimelineCall>& calls) {
  using C = TimelineCall;
  Json columns;
  columns["number"] = Differences(calls, &C::number);
  columns["start"] = Differences(calls, &C::start);
  for (const auto& [name, field] : {std::pair("end", &C::end), std::pair("finishedBy", &C::finished_by),
                                    std::pair("gpuStart", &C::gpu_start), std::pair("gpuEnd", &C::gpu_end)}) {
    columns[name] = Delays(calls, field);
  }
  for (const auto& [name, field] :
       {std::pair("thread", &C::thread), std::pair("stream", &C::stream), std::pair("api", &C::api),
        std::pair("arguments", &C::arguments), std::pair("result", &C::result), std::pair("kernel", &C::kernel),
        std::pair("site", &C::site), std::pair("stack", &C::stack), std::pair("range", &C::range),
        std::pair("waitedStream", &C::waited_stream)}) {
    columns[name] = ListOf(calls, field);
  }
  for (const auto& [name, field] : {std::pair("waitedCall", &C::waited_call), std::pair("waitedNs", &C::waited_ns),
                                    std::pair("ticket", &C::ticket)}) {
    columns[name] = ListOf(calls, field);
  }
  columns["kind"] = ListOf(calls, &C::kind);
  columns["outcome"] = ListOf(calls, &C::outcome);
  columns["wait"] = ListOf(calls, &C::wait);
  return columns;
}

Json RowJson(const TimelineRow& row) {
  Json object = {{"id", row.id}, {"detail", row.detail}, {"start", row.activity_start}, {"step", row.activity_step}};
  using A = ActivityCell;
  for (const auto& [name, field] : {std::pair("calls", &A::calls), std::pair("failed", &A::failed),
                                    std::pair("busyNs", &A::busy_ns), std::pair("hiddenNs", &A::hidden_ns)}) {
    object[name] = ListOf(row.activity, field);
  }
  return object;
}

Json LiveJson(const LiveSeries& series) {
  const auto step_json = [](const LiveStep& step) {
    return Json(std::array{step.start, step.end, step.peak.count, step.peak.bytes, step.after.count, step.after.bytes});
  };
  return {{"site", series.site},
          {"resource", series.resource},
          {"created", series.created},
          {"peakCount", series.peak.count},
          {"peakBytes", series.peak.bytes},
          {"steps", ListOf(series.steps, step_json)}};
}

Json ProcessJson(const ProcessTimeline& process) {
  const auto gap_json = [](const SummarisedCalls& gap) {
    return Json{{"calls", gap.calls}, {"start", gap.start}, {"end", gap.end}};
  };
  Json object = {{"start", process.start},
                 {"end", process.end},
                 {"gpuTimes", process.gpu_times},
                 {"summarised", ListOf(process.summarised, gap_json)},
                 {"threads", ListOf(process.threads, RowJson)},
                 {"streams", ListOf(process.streams, RowJson)},
                 {"live", ListOf(process.live, LiveJson)},
                 {"liveLeftOut", process.live_left_out}};
  object["memory"] = ListOf(process.memory, LiveJson);
  object["peak"] = ListOf(process.peak, [](const PeakHolding& each) {
    return Json{
        {"stack", each.stack}, {"unseen", each.unseen}, {"count", each.level.count}, {"bytes", each.level.bytes}};
  });
  object["calls"] = CallsJson(process.calls);
  return object;
}

Json KernelJson(const KernelSummary& kernel) {
  const auto configuration_json = [](const LaunchConfiguration& configuration) {
    return Json{{"shape", configuration.shape},
                {"site", configuration.site},
                {"launches", configuration.launches},
                {"timed", configuration.timed},
                {"gpuNs", configuration.gpu_ns}};
  };
  return {{"name", kernel.name},         {"shortName", kernel.short_name},
          {"launches", kernel.launches}, {"captured", kernel.captured},
          {"failed", kernel.failed},     {"timed", kernel.timed},
          {"gpuNs", kernel.gpu_ns},      {"configurations", ListOf(kernel.configurations, configuration_json)}};
}

Json FrameJson(const Frame& frame) {
  return {{"function", frame.function}, {"file", frame.file},     {"line", frame.line}, {"source", frame.source},
          {"module", frame.module},     {"offset", frame.offset}, {"own", frame.own}};
}

Json RangeJson(const TimelineRange& range) {
  return {{"name", range.name},     {"outer", range.outer}, {"depth", range.depth},
          {"thread", range.thread}, {"start", range.start}, {"end", range.end}};
}

}  // namespace

std::string TimelineJson(const Timeline& timeline) {
  const auto site_json = [](const TimelineSite& site) { return Json{{"frame", site.frame}, {"key", site.key}}; };
  Json document;
  document["processes"] = ListOf(timeline.processes, ProcessJson);
  document["texts"] = timeline.texts;
  document["frames"] = ListOf(timeline.frames, FrameJson);
  document["sites"] = ListOf(timeline.sites, site_json);
  document["stacks"] = timeline.stacks;
  document["kernels"] = ListOf(timeline.kernels, KernelJson);
  document["ranges"] = ListOf(timeline.ranges, RangeJson);
  return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace culprit
