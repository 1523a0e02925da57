// Waits, and calls that can block, inside an NVTX range that the user has declared free of them.
#include <fnmatch.h>

#include <map>

#include "collector/checks/check.h"

namespace culprit {
namespace {

class ForbiddenSyncs : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (rounds_.empty() || call.range == nullptr) return;
    if (call.range != last_range_) Classify(call.range);
    const Wait& wait = model_.state.wait();
    // Any launch can meet a full queue, and a first launch seldom blocks: neither says anything about the code.
    const bool counts = wait.blocking == Blocking::kFirstLaunch
                            ? wait.waited && !wait.repeated_launch && wait.ns >= options_.sync_warning_ns
                            : wait.blocking != Blocking::kNever && wait.blocking != Blocking::kFullQueue;
    if (guarded_ == nullptr || !counts || !call.Succeeded()) return;
    Tally& tally = tallies_[{model_.sites.Of(call).id, call.api}];
    if (tally.calls++ == 0) tally = {call, guarded_->name, 1};
    if (wait.waited) tally.waited_ns += wait.ns;
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, tally] : tallies_) {
      Finding finding = Blame(model_, Kind::kForbiddenSync, Severity::kError, tally.call);
      finding.count = tally.calls;
      finding.waited_ns = tally.waited_ns;
      finding.facts.mutable_forbidden_sync()->set_range(tally.range);
      report.findings.push_back(std::move(finding));
    }
    for (size_t i = 0; i < rounds_.size(); ++i) {
      const NoSyncRange& rule = options_.no_sync_ranges[i];
      if (rounds_[i].count > rule.warm_up) report.checked_ranges.push_back(rule.name);
    }
  }

 private:
  struct Rounds {
    uint64_t count = 0;
    uint64_t newest = 0;  // these two are Range::serial
    uint64_t last_exempt = 0;
  };
  struct Tally {
    CallRef call;
    std::string range;
    uint64_t calls = 0;
    uint64_t waited_ns = 0;
  };

  void Classify(const std::shared_ptr<const Range>& innermost) {
    last_range_ = innermost;
    guarded_ = nullptr;
    for (size_t i = 0; i < rounds_.size(); ++i) {
      const NoSyncRange& rule = options_.no_sync_ranges[i];
      const Range* outermost = nullptr;
      for (const Range* range = innermost.get(); range != nullptr; range = range->outer.get()) {
        if (range->name == rule.name || fnmatch(rule.name.c_str(), range->name.c_str(), 0) == 0) outermost = range;
      }
      if (outermost == nullptr) continue;
      Rounds& rounds = rounds_[i];
      if (outermost->serial > rounds.newest) {
        rounds.newest = outermost->serial;
        if (++rounds.count <= rule.warm_up) rounds.last_exempt = outermost->serial;
      }
      if (outermost->serial > rounds.last_exempt) guarded_ = outermost;
    }
  }

  std::vector<Rounds> rounds_ = std::vector<Rounds>(options_.no_sync_ranges.size());  // one for each rule
  std::shared_ptr<const Range> last_range_;
  const Range* guarded_ = nullptr;  // within last_range_
  std::map<std::pair<uint32_t, const pb::Api*>, Tally> tallies_;
};

}  // namespace

std::unique_ptr<Check> CheckForbiddenSyncs(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<ForbiddenSyncs>(model, options);
}

}  // namespace culprit
