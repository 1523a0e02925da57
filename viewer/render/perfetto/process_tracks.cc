#include "viewer/render/perfetto/process_tracks.h"

#include <algorithm>
#include <map>
#include <set>

#include "collector/report/text.h"
#include "viewer/terminal/printable.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

using Calls = std::vector<const TimelineCall*>;

// Slices that overlap without nesting need tracks of their own, which Perfetto shows as one because of their name.
class SliceTracks {
 public:
  SliceTracks(PacketWriter& writer, uint64_t parent, std::string name)
      : writer_(writer), parent_(parent), name_(std::move(name)) {}

  // In the order of their starts. Returns a track on which the slice fits; with `nest`, that may be inside another.
  uint64_t Fit(uint64_t start, uint64_t end, bool nest = false) {
    for (auto& [track, ends] : tracks_) {
      while (!ends.empty() && ends.back() <= start) ends.pop_back();
      if (!ends.empty() && (!nest || ends.back() < end)) continue;
      ends.push_back(end);
      return track;
    }
    return tracks_.emplace_back(writer_.AddTrack(parent_, name_), std::vector{end}).first;
  }

 private:
  PacketWriter& writer_;
  uint64_t parent_;
  std::string name_;
  std::vector<std::pair<uint64_t, std::vector<uint64_t>>> tracks_;
};

std::string RowName(std::string_view kind, uint32_t id, const std::vector<TimelineRow>& rows) {
  if (id == 0) return Format("other {}s", kind);
  const auto row = std::ranges::find(rows, id, &TimelineRow::id);
  return Format("{} {}{}", kind, id, row == rows.end() || row->detail.empty() ? "" : " (" + row->detail + ")");
}

class ProcessTracks {
 public:
  ProcessTracks(PacketWriter& writer, uint64_t root, uint64_t origin_ns, const Timeline& timeline, size_t index)
      : writer_(writer), root_(root), origin_(origin_ns), timeline_(timeline), index_(index) {
    for (const TimelineCall& call : process_.calls) {
      if (IsTied(call)) waits_.emplace(call.waited_call, WaitFlow(call));
    }
  }

  void WriteFindings(const Verdict& verdict) {
    uint64_t track = 0;
    for (size_t i = 0; i < verdict.report.findings.size(); ++i) {
      const Finding& finding = verdict.report.findings[i];
      if (finding.process != index_) continue;
      const std::vector<std::string> equals = CallsAt(finding.tied);
      const std::string where = equals.empty() ? Place(finding.site) : Format("one of {} calls", equals.size());
      TrackEvent event{Printable(Format("{}[{}] at {}", Name(finding.severity), Name(finding.kind), where)), "finding"};
      if (!equals.empty()) event.Add("tied", Printable(Join(equals, "; ")));
      event.Add("message", Printable(finding.message));
      event.Add("site", Printable(Location(finding.site)));
      event.Add("source", Printable(finding.site.source));
      event.Add("evidence", Printable(Join(finding.evidence, "; ")));
      event.Add("next", Printable(finding.advice));
      event.Add("count", finding.count);
      event.Add("call", finding.call);
      if (finding.gpu_idle_ns) event.Add("gpu_idle_ns", *finding.gpu_idle_ns);
      if (verdict.rulings[i].known) event.Add("baseline", "known");
      if (track == 0) track = writer_.AddTrack(root_, "findings");
      writer_.Instant(track, origin_ + finding.time_ns - std::min(finding.time_ns, process_.epoch_ns), event);
    }
  }

  void WriteThreads() {
    std::map<uint32_t, Calls> threads;
    std::set<uint32_t> used;
    for (const TimelineCall& call : process_.calls) {
      threads[call.thread].push_back(&call);
      for (uint32_t range = call.range; range != 0 && used.insert(range).second;) range = timeline_.ranges[range].outer;
    }
    std::map<uint32_t, std::vector<const TimelineRange*>> ranges;
    for (const uint32_t range : used) ranges[timeline_.ranges[range].thread].push_back(&timeline_.ranges[range]);
    for (const auto& [thread, calls] : threads) {
      const std::string name = RowName("thread", thread, process_.threads);
      WriteRanges(name + " ranges", std::move(ranges[thread]));
      SliceTracks tracks(writer_, root_, name);
      for (const TimelineCall* call : calls) WriteCall(tracks, *call);
    }
  }

  void WriteStreams() {
    std::map<uint32_t, Calls> streams;
    for (const TimelineCall& call : process_.calls) {
      if (call.ticket != 0) streams[call.stream].push_back(&call);
    }
    for (const auto& [stream, calls] : streams) {
      const std::string name = RowName("stream", stream, process_.streams);
      Calls timed;
      Calls untimed;
      for (const TimelineCall* call : calls) (call->gpu_end != 0 ? timed : untimed).push_back(call);
      WriteTimedWork(name, std::move(timed));
      if (!untimed.empty()) WriteUntimedWork(name, untimed);
    }
  }

  void WriteSummary() {
    if (process_.summarised.empty()) return;
    SliceTracks tracks(writer_, root_, "summarised");
    for (const SummarisedCalls& gap : process_.summarised) {
      TrackEvent event{Count(gap.calls, "call") + ", not shown one by one", "summary"};
      event.Add("calls", gap.calls);
      Slice(tracks.Fit(gap.start, gap.end), gap.start, gap.end, event);
    }
    const uint64_t group = writer_.AddTrack(root_, "calls per second");
    for (const auto& [kind, rows] : {std::pair("thread", &process_.threads), std::pair("stream", &process_.streams)}) {
      for (const TimelineRow& row : *rows) {
        const uint64_t track = writer_.AddTrack(group, RowName(kind, row.id, *rows), TrackKind::kCount);
        uint64_t time = origin_ + row.activity_start;
        for (const ActivityCell& cell : row.activity) {
          writer_.Counter(track, time, cell.calls * 1'000'000'000 / row.activity_step);
          time += row.activity_step;
        }
        writer_.Counter(track, time, 0);
      }
    }
  }

  void WriteLiveObjects() {
    if (process_.live.empty()) return;
    const uint64_t group = writer_.AddTrack(root_, "live objects");
    for (const LiveSeries& series : process_.live) {
      const bool sized = series.peak.bytes != 0;
      const uint64_t track = writer_.AddTrack(group, Format("{} from {}", series.resource, Place(FrameOf(series.site))),
                                              sized ? TrackKind::kBytes : TrackKind::kCount);
      const auto field = sized ? &Amount::bytes : &Amount::count;
      for (const LiveStep& step : series.steps) {
        writer_.Counter(track, origin_ + step.start, step.peak.*field);
        if (step.after.*field != step.peak.*field) writer_.Counter(track, origin_ + step.end, step.after.*field);
      }
    }
  }

 private:
  // Whether the work that it waited for is shown.
  [[nodiscard]] bool IsTied(const TimelineCall& wait) const {
    if (wait.wait == WaitKind::kNone) return false;
    const auto work = std::ranges::lower_bound(process_.calls, wait.waited_call, {}, &TimelineCall::number);
    return work != process_.calls.end() && work->number == wait.waited_call && work->ticket != 0 &&
           StartOf(*work) < wait.end;
  }

  [[nodiscard]] const Frame& FrameOf(uint32_t site) const { return timeline_.frames[timeline_.sites[site].frame]; }

  // Flow ids are shared by all processes.
  [[nodiscard]] uint64_t LaunchFlow(const TimelineCall& call) const { return index_ << 44 | call.number << 1; }
  [[nodiscard]] uint64_t WaitFlow(const TimelineCall& call) const { return LaunchFlow(call) | 1; }

  void Slice(uint64_t track, uint64_t start, uint64_t end, const TrackEvent& event) {
    writer_.Begin(track, origin_ + start, event);
    writer_.End(track, origin_ + end);
  }

  // Perfetto sorts by time and keeps the order of the file among equals, so outer ranges are written first.
  void WriteRanges(const std::string& name, std::vector<const TimelineRange*> ranges) {
    std::ranges::stable_sort(ranges, {},
                             [](const TimelineRange* range) { return std::pair(range->start, ~range->end); });
    SliceTracks tracks(writer_, root_, name);
    for (const TimelineRange* range : ranges) {
      Slice(tracks.Fit(range->start, range->end, true), range->start, range->end,
            {timeline_.texts[range->name], "nvtx"});
    }
  }

  void WriteCall(SliceTracks& tracks, const TimelineCall& call) {
    const bool hidden = call.wait == WaitKind::kHidden;
    TrackEvent event{timeline_.texts[call.api], hidden ? "hidden wait" : "call"};
    event.Add("call", call.number);
    event.Add("kernel", timeline_.texts[timeline_.kernels[call.kernel].short_name]);
    event.Add("arguments", timeline_.texts[call.arguments]);
    if (call.site != 0) event.Add("site", Printable(Location(FrameOf(call.site))));
    if (call.outcome == CallOutcome::kFailed) event.Add("result", timeline_.texts[call.result]);
    if (call.outcome == CallOutcome::kUnfinished) event.Add("result", "it never returned");
    if (call.wait != WaitKind::kNone) event.Add("waited_ns", call.waited_ns);
    if (call.ticket != 0) event.flows_from = {LaunchFlow(call)};
    const uint64_t end = call.outcome == CallOutcome::kUnfinished ? process_.end : call.end;
    const uint64_t track = tracks.Fit(call.start, end);
    writer_.Begin(track, origin_ + call.start, event);
    // A flow runs forwards in time, and the work may have started after the wait did. So it leads to the wait's end.
    if (IsTied(call)) {
      writer_.Instant(track, origin_ + end,
                      {hidden ? "hidden wait ends" : "wait ends", "wait", {}, {}, {WaitFlow(call)}});
    }
    writer_.End(track, origin_ + end);
  }

  // The two clocks agree only roughly, and a flow needs the work to start between its launch and the end of its wait.
  [[nodiscard]] static uint64_t StartOf(const TimelineCall& call) { return std::max(call.gpu_start, call.start + 1); }

  TrackEvent WorkEvent(const TimelineCall& call) {
    const KernelSummary& kernel = timeline_.kernels[call.kernel];
    TrackEvent event{timeline_.texts[call.kernel != 0 ? kernel.short_name : call.api], "work"};
    event.Add("call", call.number);
    if (kernel.name != kernel.short_name) event.Add("kernel", timeline_.texts[kernel.name]);
    event.flows_to = {LaunchFlow(call)};
    for (auto [wait, last] = waits_.equal_range(call.number); wait != last; ++wait) {
      event.flows_from.push_back(wait->second);
    }
    return event;
  }

  void WriteTimedWork(const std::string& name, Calls calls) {
    std::ranges::stable_sort(calls, {}, [](const TimelineCall* call) { return StartOf(*call); });
    SliceTracks tracks(writer_, root_, name);
    for (const TimelineCall* call : calls) {
      const uint64_t end = std::max(StartOf(*call), call->gpu_end);
      Slice(tracks.Fit(StartOf(*call), end), StartOf(*call), end, WorkEvent(*call));
    }
  }

  // Nothing says when this work ran: only when it was enqueued, and by when it was seen to have finished.
  void WriteUntimedWork(const std::string& name, const Calls& calls) {
    const uint64_t enqueued = writer_.AddTrack(root_, name + " enqueued");
    for (const TimelineCall* call : calls) writer_.Instant(enqueued, origin_ + StartOf(*call), WorkEvent(*call));
    SliceTracks tracks(writer_, root_, name + " not yet proven finished");
    uint64_t proven = 0;
    for (auto first = calls.begin(); first != calls.end();) {
      const uint64_t by = (*first)->finished_by;
      const auto last = std::find_if(first, calls.end(), [&](const auto* call) { return call->finished_by != by; });
      TrackEvent event{last - first == 1 ? WorkEvent(**first).name : Count(last - first, "operation"), "unproven"};
      event.Add("end", by != 0 ? "proven finished by then" : "never proven finished");
      const uint64_t start = std::max(proven, (*first)->start);
      proven = std::max(start, by != 0 ? by : process_.end);
      Slice(tracks.Fit(start, proven), start, proven, event);
      first = last;
    }
  }

  PacketWriter& writer_;
  uint64_t root_;
  uint64_t origin_;
  const Timeline& timeline_;
  uint64_t index_;
  const ProcessTimeline& process_ = timeline_.processes.at(index_);
  std::multimap<uint64_t, uint64_t> waits_;  // flows, by the work waited for
};

}  // namespace

void WriteProcessTracks(PacketWriter& writer, uint64_t root, uint64_t origin_ns, const Verdict& verdict,
                        const Timeline& timeline, size_t process) {
  ProcessTracks tracks(writer, root, origin_ns, timeline, process);
  tracks.WriteFindings(verdict);
  tracks.WriteThreads();
  tracks.WriteStreams();
  tracks.WriteSummary();
  tracks.WriteLiveObjects();
}

}  // namespace culprit
