// Memory that a loop allocates and frees again and again, without a pool.
#include <map>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

constexpr uint64_t kRounds = 100;

class AllocationChurn : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    for (const auto& [fate, object] : scene_.state.changes()) {
      const bool memory =
          object.resource >= pb::RESOURCE_DEVICE_MEMORY && object.resource <= pb::RESOURCE_MANAGED_MEMORY;
      if (!memory || object.pooled() || fate == Fate::kReclaimed) continue;
      Tally& tally = tallies_[{scene_.sites.Of(object.creation).id, object.creation.api}];
      tally.spent_ns += call.Took();
      if (fate == Fate::kCreated && tally.just_freed && tally.rounds++ == 0) tally.example = object;
      tally.just_freed = fate == Fate::kReleased;
    }
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, tally] : tallies_) {
      if (tally.rounds < kRounds) continue;
      Finding finding = Blame(scene_, Kind::kAllocationChurn, Severity::kNote, tally.example.creation);
      finding.resource = ResourceName(tally.example.resource);
      finding.count = tally.rounds;
      finding.message = Format("{} allocated again {} after a free, and the calls took {}", finding.api,
                               Times(tally.rounds), Duration(tally.spent_ns));
      finding.advice = tally.example.IsHostMemory() ? "allocate once, outside the loop"
                                                    : "allocate once, outside the loop, or use cudaMallocAsync";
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

std::unique_ptr<Check> CheckAllocationChurn(const Scene& scene) { return std::make_unique<AllocationChurn>(scene); }

}  // namespace culprit
