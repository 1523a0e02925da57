// Memory that a loop allocates and frees again and again, without a pool.
#include <map>

#include "collector/checks/check.h"

namespace culprit {
namespace {

constexpr uint64_t kRounds = 100;

class AllocationChurn : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    for (const auto& [fate, object] : model_.state.changes()) {
      if (!object.traits().allocation || object.pooled() || fate == Fate::kReclaimed) continue;
      Tally& tally = tallies_[{model_.sites.Of(object.creation).id, object.creation.api}];
      tally.spent_ns += call.Took();
      if (fate == Fate::kCreated && tally.just_freed && tally.rounds++ == 0) tally.example = object;
      tally.just_freed = fate == Fate::kReleased;
    }
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, tally] : tallies_) {
      if (tally.rounds < kRounds) continue;
      Finding finding = Blame(model_, Kind::kAllocationChurn, Severity::kNote, tally.example.creation);
      finding.resource = ResourceName(tally.example.resource);
      finding.count = tally.rounds;
      finding.facts.mutable_churn()->set_spent_ns(tally.spent_ns);
      finding.facts.mutable_churn()->set_host_memory(tally.example.IsHostMemory());
      report.findings.push_back(std::move(finding));
    }
  }

 private:
  struct Tally {
    Object example;
    uint64_t rounds = 0;
    uint64_t spent_ns = 0;
    bool just_freed = false;
  };

  std::map<std::pair<uint32_t, const pb::Api*>, Tally> tallies_;
};

}  // namespace

std::unique_ptr<Check> CheckAllocationChurn(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<AllocationChurn>(model, options);
}

}  // namespace culprit
