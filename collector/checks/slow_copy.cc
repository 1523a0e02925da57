// Repeated transfers with pageable memory, which hold the host for their own duration.
#include <map>
#include <unordered_set>

#include "collector/checks/check.h"
#include "collector/evidence/test_names.h"

namespace culprit {
namespace {

constexpr uint64_t kLeastBytes = 64 << 10;  // a smaller copy takes no less time from pinned memory
constexpr uint64_t kLeastRounds = 8;
constexpr uint64_t kLeastShare = 20;  // a twentieth of the run
constexpr uint64_t kLeastNs = 10'000'000;
constexpr size_t kMostBuffers = 1024;

class SlowCopies : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (call.op() != pb::OP_COPY || call.fields.bytes() < kLeastBytes || !call.Succeeded() ||
        model_.state.IsCaptured(call))
      return;
    const pb::Direction direction = DirectionOf(call, model_.state.memory());
    const bool upload = direction == pb::DIRECTION_HOST_TO_DEVICE;
    const uint64_t host = upload ? call.fields.source() : call.fields.handle();
    if ((!upload && direction != pb::DIRECTION_DEVICE_TO_HOST) || host == 0 ||
        model_.state.memory().At(host) != nullptr)
      return;

    Tally& tally = tallies_[{model_.sites.Of(call).part, call.api}];
    if (tally.copies++ == 0) tally.call = call;
    tally.upload = upload;
    tally.bytes += call.fields.bytes();
    tally.tests.Add(call, model_.sites);
    // A call that waited for earlier work is a hidden sync, and how much of its time was its own is not known.
    const Wait& wait = model_.state.wait();
    if (!wait.unproven) tally.own_ns += call.Took() - (wait.waited ? wait.ns : 0);
    // Loading a model fills each buffer once; a loop comes back to the same ones, with work between.
    if (tally.buffers.size() == kMostBuffers) tally.buffers.clear();
    const bool again = !tally.buffers.insert(upload ? call.fields.handle() : call.fields.source()).second;
    if (again && std::exchange(tally.launches, model_.state.launches()) != model_.state.launches()) ++tally.rounds;
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    const uint64_t run_ns = model_.state.working_ns();
    for (const auto& [key, tally] : tallies_) {
      if (tally.own_ns < std::max(kLeastNs, run_ns / kLeastShare) || tally.copies == 1) continue;
      const Site& site = model_.sites.Of(tally.call);
      const bool repeated = tally.rounds >= kLeastRounds && site.own;
      Finding finding = Blame(model_, Kind::kSlowCopy, repeated ? Severity::kWarning : Severity::kNote, tally.call);
      finding.calls = finding.count = tally.copies;
      finding.bytes = tally.bytes;
      finding.waited_ns = tally.own_ns;
      finding.run_ns = run_ns;
      finding.tests = tally.tests.list();
      fact::SlowCopy& facts = *finding.facts.mutable_slow_copy();
      facts.set_upload(tally.upload);
      DescribeCaller(site, facts);
      report.findings.push_back(std::move(finding));
    }
  }

 private:
  struct Tally {
    CallRef call;
    bool upload = false;
    uint64_t copies = 0;
    uint64_t bytes = 0;
    uint64_t own_ns = 0;
    uint64_t rounds = 0;
    uint64_t launches = 0;  // at the last round
    std::unordered_set<uint64_t> buffers;
    TestNames tests;
  };

  std::map<std::pair<uint32_t, const pb::Api*>, Tally> tallies_;
};

}  // namespace

std::unique_ptr<Check> CheckSlowCopies(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<SlowCopies>(model, options);
}

}  // namespace culprit
