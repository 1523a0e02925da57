#include "viewer/timeline/process_recorder.h"

#include <algorithm>
#include <utility>

#include "collector/report/text.h"
#include "viewer/wording/call_text.h"

namespace culprit {
namespace {

constexpr size_t kMostConfigurations = 32;
constexpr uint64_t kRecentCalls = uint64_t{1} << 20;

CallKind KindOf(const Call& call) {
  if (call.traits().runs_code) return CallKind::kLaunch;
  if (call.traits().transfer) return CallKind::kCopy;
  if (call.op() == pb::OP_CREATE || call.op() == pb::OP_RELEASE) return CallKind::kLifetime;
  if (call.op() == pb::OP_RECORD_EVENT || call.op() == pb::OP_WAIT_EVENT) return CallKind::kOrder;
  return call.IsSync() ? CallKind::kSync : CallKind::kOther;
}

}  // namespace

ProcessRecorder::ProcessRecorder(const ProcessView& process, ProcessPlan plan, Timeline& timeline, Catalog& catalog)
    : process_(process),
      plan_(std::move(plan)),
      timeline_(timeline),
      catalog_(catalog),
      threads_(plan_.threads),
      streams_(plan_.streams) {
  catalog_.BeginProcess();
  result_.epoch_ns = process.definitions.process.realtime_ns();
  result_.start = UINT64_MAX;
  result_.summarised.resize(plan_.windows.size() + 1, {.start = UINT64_MAX});
}

uint64_t ProcessRecorder::Since(uint64_t time) const {
  return time - std::min<uint64_t>(time, process_.definitions.process.monotonic_ns());
}

bool ProcessRecorder::IsCaptured(const Call& call) const {
  return process_.definitions.Stream(call.fields.stream()).kind == pb::STREAM_KIND_CAPTURE;
}

void ProcessRecorder::OnCall(const Call& call) {
  const uint64_t start = Since(call.entered);
  uint64_t end = Since(call.exited);
  if (const auto open = plan_.open_ns.find(call.number); !call.returned && open != plan_.open_ns.end()) {
    end = start + open->second;
  }
  result_.start = std::min(result_.start, start);
  result_.end = std::max(result_.end, end);
  CountOnThread(call, start, end);
  RecentWork work{.call = call.number, .kept = KeepOrSummarise(call, start, end)};
  wait_.reset();

  if (call.op() == pb::OP_LAUNCH) CountLaunch(call, work);
  if (call.fields.stream() == 0 || call.Failed()) return;
  if (call.IsWork() && call.fields.ticket() != 0 && !IsCaptured(call)) AddWork(call, work);
  if (call.op() == pb::OP_CREATE && call.api->resource() == pb::RESOURCE_STREAM) {
    stream_states_[call.fields.stream()].created_at = catalog_.SiteOf(process_, call);
  }
}

void ProcessRecorder::CountOnThread(const Call& call, uint64_t start, uint64_t end) {
  const size_t row = threads_.Find(call.tid, start);
  threads_.Spread(row, &ActivityCell::busy_ns, start, end);
  if (wait_ && wait_->hidden) threads_.Spread(row, &ActivityCell::hidden_ns, start, start + wait_->waited_ns);
  ActivityCell& cell = threads_.CellAt(row, start);
  ++cell.calls;
  if (call.Failed()) ++cell.failed;
}

uint32_t ProcessRecorder::KeepOrSummarise(const Call& call, uint64_t start, uint64_t end) {
  const auto window = std::ranges::lower_bound(plan_.windows, call.number, {}, &CallWindow::last);
  if (window == plan_.windows.end() || call.number < window->first) {
    SummarisedCalls& gap = result_.summarised[window - plan_.windows.begin()];
    gap = {gap.calls + 1, std::min(gap.start, start), std::max(gap.end, end)};
    return kNone;
  }
  TimelineCall kept{.number = call.number,
                    .start = start,
                    .end = end,
                    .thread = call.tid,
                    .stream = call.fields.stream(),
                    .api = catalog_.TextOf(call.api->name()),
                    .arguments = catalog_.TextOf(ArgumentsText(call, "")),
                    .result = call.returned ? catalog_.TextOf(ResultName(call)) : 0,
                    .kernel = catalog_.KernelOf(process_, call.fields.kernel()),
                    .site = catalog_.SiteOf(process_, call),
                    .stack = catalog_.StackOf(process_, call),
                    .kind = KindOf(call)};
  kept.range = catalog_.RangeOf(call.range.get(), kept);
  if (call.Failed()) kept.outcome = CallOutcome::kFailed;
  if (!call.returned) kept.outcome = CallOutcome::kUnfinished;
  if (wait_) {
    kept.wait = wait_->hidden ? WaitKind::kHidden : WaitKind::kAskedFor;
    kept.waited_stream = wait_->stream;
    kept.waited_call = wait_->work_call;
    kept.waited_ns = wait_->waited_ns;
  }
  result_.calls.push_back(kept);
  return static_cast<uint32_t>(result_.calls.size() - 1);
}

void ProcessRecorder::CountLaunch(const Call& call, RecentWork& work) {
  work.kernel = catalog_.KernelOf(process_, call.fields.kernel());
  if (work.kernel == 0) return;
  KernelSummary& kernel = timeline_.kernels[work.kernel];
  ++kernel.launches;
  if (call.Failed()) {
    ++kernel.failed;
  } else if (IsCaptured(call)) {
    ++kernel.captured;
  }

  LaunchConfiguration wanted;
  std::copy_n(call.fields.shape().begin(), std::min<size_t>(call.fields.shape_size(), wanted.shape.size()),
              wanted.shape.begin());
  auto& known = kernel.configurations;
  const size_t index = std::ranges::find(known, wanted.shape, &LaunchConfiguration::shape) - known.begin();
  if (index == kMostConfigurations) return;
  if (index == known.size()) known.push_back(wanted);
  // Processes come in the order of their names, and not of time.
  if (const uint64_t time = result_.epoch_ns + Since(call.entered); time < known[index].first_ns) {
    known[index].first_ns = time;
    known[index].site = catalog_.SiteOf(process_, call);
  }
  ++known[index].launches;
  work.configuration = static_cast<uint32_t>(index);
}

void ProcessRecorder::AddWork(const Call& call, RecentWork work) {
  const uint64_t start = Since(call.entered);
  work.row = static_cast<uint32_t>(streams_.Find(call.fields.stream(), start));
  ++streams_.CellAt(work.row, start).calls;
  const uint64_t slot = call.number % kRecentCalls;
  if (slot >= recent_.size()) recent_.resize(slot + 1);
  recent_[slot] = work;
  if (work.kept == kNone) return;

  TimelineCall& kept = result_.calls[work.kept];
  StreamState& stream = stream_states_[kept.stream];
  kept.ticket = call.fields.ticket();
  if (kept.ticket <= stream.done) {
    kept.finished_by = std::max(stream.done_at, start);  // a blocking copy has finished before it returns
  } else {
    stream.unproven[kept.ticket] = work.kept;
  }
}

void ProcessRecorder::OnProgress(uint32_t stream, uint64_t ticket, uint64_t time) {
  StreamState& state = stream_states_[stream];
  state.done = ticket;
  state.done_at = Since(time);
  while (!state.unproven.empty() && state.unproven.begin()->first <= ticket) {
    result_.calls[state.unproven.begin()->second].finished_by = state.done_at;
    state.unproven.erase(state.unproven.begin());
  }
}

void ProcessRecorder::OnGpuTime(uint64_t call, uint64_t start, uint64_t end) {
  const uint64_t slot = call % kRecentCalls;
  if (slot >= recent_.size() || recent_[slot].call != call || end < start) return;
  const RecentWork& work = recent_[slot];
  start = Since(start);
  end = Since(end);
  result_.gpu_times = true;
  result_.end = std::max(result_.end, end);
  streams_.Spread(work.row, &ActivityCell::busy_ns, start, end);
  if (work.kept != kNone) {
    TimelineCall& kept = result_.calls[work.kept];
    kept.gpu_start = kept.gpu_end == 0 ? start : std::min(kept.gpu_start, start);
    kept.gpu_end = std::max(kept.gpu_end, end);
  }
  if (work.kernel == 0) return;
  KernelSummary& kernel = timeline_.kernels[work.kernel];
  ++kernel.timed;
  kernel.gpu_ns += end - start;
  if (work.configuration == kNone) return;
  ++kernel.configurations[work.configuration].timed;
  kernel.configurations[work.configuration].gpu_ns += end - start;
}

void ProcessRecorder::OnObject(const CallRef& creation, std::string_view resource, uint64_t bytes, bool alive,
                               uint64_t time) {
  live_.Add({catalog_.SiteOf(process_, creation), resource, bytes, alive, Since(time)});
}

void ProcessRecorder::OnMemory(const Holding& change, bool alive, uint64_t time) {
  const uint32_t site = change.as == HeldAs::kUnseenPool ? 0 : catalog_.SiteOf(process_, change.creation);
  memory_.Add({site, ResourceName(pb::RESOURCE_DEVICE_MEMORY), change.amount.bytes, alive, Since(time)});
}

void ProcessRecorder::AddPeak(size_t stacks) {
  std::array<PeakHolding, 2> rest = {PeakHolding{.unseen = false}, PeakHolding{.unseen = true}};
  for (const uint32_t device : process_.holdings.devices()) {
    for (const Holding& holding : process_.holdings.At(device, Holdings::Moment::kPeak).holdings) {
      const bool unseen = holding.as == HeldAs::kUnseenPool;
      const uint32_t stack = unseen || result_.peak.size() >= stacks ? 0 : catalog_.StackOf(process_, holding.creation);
      Amount& level = (stack != 0 ? result_.peak.emplace_back(PeakHolding{stack}) : rest.at(unseen ? 1 : 0)).level;
      level = {level.count + holding.amount.count, level.bytes + holding.amount.bytes};
    }
  }
  std::ranges::copy_if(rest, std::back_inserter(result_.peak),
                       [](const PeakHolding& each) { return each.level.count != 0; });
}

std::string ProcessRecorder::DescribeStream(uint32_t stream) {
  const pb::StreamKind kind = process_.definitions.Stream(stream).kind;
  if (kind == pb::STREAM_KIND_LEGACY) return "default";
  if (kind == pb::STREAM_KIND_PER_THREAD) return "a thread's default";
  const uint32_t site = stream_states_[stream].created_at;
  return site == 0 ? "" : Place(timeline_.frames[timeline_.sites[site].frame]);
}

ProcessTimeline ProcessRecorder::Finish(size_t points) && {
  result_.start = std::min(result_.start, result_.end);
  std::ranges::sort(result_.calls, {}, &TimelineCall::number);
  std::erase_if(result_.summarised, [](const SummarisedCalls& gap) { return gap.calls == 0; });

  const size_t cells = result_.summarised.empty() ? 0 : 1 + points / (threads_.size() + streams_.size());
  result_.threads = std::move(threads_).Finish(cells);
  result_.streams = std::move(streams_).Finish(cells);
  for (TimelineRow& row : result_.threads) {
    if (row.id == process_.definitions.process.pid()) row.detail = "main";
  }
  for (TimelineRow& row : result_.streams) row.detail = DescribeStream(row.id);

  std::vector<bool> named;
  named.reserve(timeline_.sites.size());
  for (const TimelineSite& site : timeline_.sites) named.push_back(plan_.sites.contains(site.key));
  const size_t series = live_.size();
  result_.live = std::move(live_).Finish(points, named);
  result_.live_left_out = series - result_.live.size();
  result_.memory = std::move(memory_).Finish(points / 4, named);
  constexpr size_t kPointsForAStack = 100;
  AddPeak(1 + points / kPointsForAStack);
  return std::move(result_);
}

}  // namespace culprit
