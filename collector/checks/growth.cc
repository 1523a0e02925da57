// Sites whose number of live objects kept rising while the program worked.
#include <map>

#include "collector/checks/check.h"

namespace culprit {
namespace {

class Growth : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& /*call*/) override {
    for (const auto& [fate, object] : model_.state.changes()) {
      Tally& tally = tallies_[{model_.sites.Of(object.creation).id, object.creation.api}];
      if (fate != Fate::kCreated) {
        --tally.live;
        tally.bytes -= object.bytes;
        continue;
      }
      tally.bytes += object.bytes;
      if (++tally.live <= tally.peak) continue;
      tally.peak = tally.live;
      tally.peak_bytes = tally.bytes;
      // A burst of creations with no launch between them is one step.
      const uint64_t now = model_.state.launches();
      if (tally.steps != 0 && now == tally.last_step) continue;
      if (tally.steps++ == 0) tally.first_step = now;
      tally.last_step = now;
      tally.example = object;
    }
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    const uint64_t launches = model_.state.launches();
    for (const auto& [key, tally] : tallies_) {
      // A pool fills early and then stays level. Growth goes on for much of the run, and into its last tenth.
      if (tally.steps < options_.growth_steps || tally.last_step < launches - launches / 10 ||
          tally.last_step - tally.first_step < launches / 3) {
        continue;
      }
      const Site& site = model_.sites.Of(tally.example.creation);
      // Each new kernel needs its module, and a compiler that keeps making kernels is not leaking them.
      if (site.installed() && tally.example.resource == pb::RESOURCE_MODULE) continue;
      Finding finding = Blame(model_, Kind::kGrowth, Severity::kWarning, tally.example.creation);
      finding.resource = site.handle_creation ? "library-handle" : ResourceName(tally.example.resource);
      if (site.handle_creation) finding.api = site.entry;
      finding.count = tally.peak;
      finding.bytes = tally.peak_bytes;
      fact::Growth& facts = *finding.facts.mutable_growth();
      facts.set_steps(tally.steps);
      facts.set_last_step(tally.last_step);
      facts.set_launches(launches);
      report.findings.push_back(std::move(finding));
    }
  }

 private:
  struct Tally {
    Object example;
    uint64_t live = 0;
    uint64_t bytes = 0;
    uint64_t peak = 0;
    uint64_t peak_bytes = 0;
    uint64_t steps = 0;
    uint64_t first_step = 0;  // these two count launches
    uint64_t last_step = 0;
  };

  std::map<std::pair<uint32_t, const pb::Api*>, Tally> tallies_;
};

}  // namespace

std::unique_ptr<Check> CheckGrowth(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<Growth>(model, options);
}

}  // namespace culprit
