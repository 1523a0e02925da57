#include "viewer/timeline/recorder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "viewer/timeline/process_recorder.h"

namespace culprit {
namespace {

// Of activity, and again of live objects, for all processes together.
constexpr size_t kPoints = 100'000;

class TimelineObserver final : public Observer {
 public:
  TimelineObserver(const Report& first_look, uint64_t budget, Timeline& timeline)
      : timeline_(timeline), catalog_(timeline, budget), plans_(PlanTimeline(first_look, budget)) {
    const auto users = std::ranges::count_if(plans_, [](const ProcessPlan& plan) { return !plan.windows.empty(); });
    points_ = kPoints / std::max<size_t>(users, 1);
  }

  // A run that is still going may have more processes and calls than at the first look. They are summarised.
  void OnProcessBegin(const ProcessView& process) override {
    recorder_.emplace(process, process.index < plans_.size() ? std::move(plans_[process.index]) : ProcessPlan(),
                      timeline_, catalog_);
  }

  void OnCall(const ProcessView& /*process*/, const Call& call) override { recorder_->OnCall(call); }

  void OnWait(const ProcessView& /*process*/, const Call& /*call*/, const ObservedWait& wait) override {
    recorder_->OnWait(wait);
  }

  void OnObject(const ProcessView& /*process*/, const CallRef& creation, std::string_view resource, uint64_t bytes,
                bool alive, uint64_t time) override {
    recorder_->OnObject(creation, resource, bytes, alive, time);
  }

  void OnMemory(const ProcessView& /*process*/, const Holding& change, bool alive, uint64_t time) override {
    recorder_->OnMemory(change, alive, time);
  }

  void OnProgress(const ProcessView& /*process*/, uint32_t stream, uint64_t ticket, uint64_t time) override {
    recorder_->OnProgress(stream, ticket, time);
  }

  void OnGpuTime(const ProcessView& /*process*/, uint64_t call, uint64_t start, uint64_t end) override {
    recorder_->OnGpuTime(call, start, end);
  }

  void OnProcessEnd(const ProcessView& process) override {
    timeline_.processes.resize(process.index + 1);
    timeline_.processes.back() = std::move(*recorder_).Finish(points_);
    recorder_.reset();
  }

 private:
  Timeline& timeline_;
  Catalog catalog_;
  std::vector<ProcessPlan> plans_;
  size_t points_ = 0;
  std::optional<ProcessRecorder> recorder_;
};

}  // namespace

TimelineRecorder::TimelineRecorder(const Report& first_look, uint64_t budget)
    : observer_(std::make_unique<TimelineObserver>(first_look, budget, timeline_)) {}

TimelineRecorder::~TimelineRecorder() = default;

Observer* TimelineRecorder::observer() { return observer_.get(); }

}  // namespace culprit
