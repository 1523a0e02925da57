// Copies and memsets on overlapping bytes, one of them a write, that nothing orders.
#include <map>

#include "collector/checks/check.h"
#include "collector/evidence/access_history.h"
#include "collector/state/pieces.h"

namespace culprit {
namespace {

class StreamRaces : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    for (const Change& change : model_.state.changes()) {
      if (change.fate != Fate::kCreated && change.object.traits().addressed)
        history_.Forget(change.object.creation.number);
    }
    const Work* work = model_.state.work();
    if (work == nullptr || work->nature != Nature::kTransfer || !call.Succeeded()) return;
    const Stream* stream = model_.state.streams().Find(work->stream);
    if (stream == nullptr || stream->kind == pb::STREAM_KIND_CAPTURE) return;

    const GpuProgress progress = model_.state.progress();
    bool accused = false;
    ForEachExtent(call.fields, [&](const Extent& extent) {
      // Pageable memory is dealt with before the call returns.
      const Object* memory = model_.state.memory().At(extent.address);
      if (memory == nullptr || extent.bytes == 0 || memory->creation.op() == pb::OP_ADD_NODE) return;
      const Access access{call, {stream->id, work->ticket}, extent};
      const std::optional<Access> earlier = history_.Add(memory->creation.number, access, *stream, progress);
      if (earlier && !std::exchange(accused, true)) Accuse(access, *earlier, *stream);
    });
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    for (const auto& [key, finding] : findings_) {
      report.findings.push_back(finding);
      if (outcome.complete) continue;
      report.findings.back().severity = Severity::kNote;
      report.findings.back().facts.set_incomplete_trace(true);
    }
  }

 private:
  void Describe(const Access& access, fact::Race::Access& facts) const {
    *facts.mutable_call() = Mention(model_, access.call);
    *facts.mutable_stream() = StreamFact(model_, access.point.stream);
    facts.set_writes(access.extent.written);
  }

  void Accuse(const Access& later, const Access& earlier, const Stream& stream) {
    const auto [entry, is_new] = findings_.try_emplace({model_.sites.Of(later.call).id, later.call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return;
    }
    finding = Blame(model_, Kind::kStreamRace, Severity::kWarning, later.call);
    const Extent& a = earlier.extent;
    const Extent& b = later.extent;
    finding.bytes =
        std::min({a.bytes, b.bytes, std::min(a.address + a.span, b.address + b.span) - std::max(a.address, b.address)});
    fact::Race& facts = *finding.facts.mutable_race();
    facts.set_bytes(finding.bytes);
    Describe(earlier, *facts.mutable_earlier());
    Describe(later, *facts.mutable_later());
    finding.related.push_back(Relate(model_, Role::kOther, earlier.call));
    if (!stream.idle_wait) return;
    *facts.mutable_idle_wait() = Mention(model_, *stream.idle_wait);
    finding.related.push_back(Relate(model_, Role::kIdleWait, *stream.idle_wait));
  }

  AccessHistory history_;
  std::map<std::pair<uint32_t, const pb::Api*>, Finding> findings_;
};

}  // namespace

std::unique_ptr<Check> CheckStreamRaces(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<StreamRaces>(model, options);
}

}  // namespace culprit
