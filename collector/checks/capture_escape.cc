// Work that a capturing thread put on a stream outside its capture, so that it ran once and no replay has it.
#include <algorithm>
#include <map>
#include <set>

#include "collector/checks/check.h"

namespace culprit {
namespace {

class CaptureEscapes : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (call.fields.stream() == 0 || (open_.empty() && call.op() != pb::OP_BEGIN_CAPTURE)) return;
    const StreamDefinition stream = model_.definitions.Stream(call.fields.stream());
    if (call.op() == pb::OP_BEGIN_CAPTURE && call.Succeeded()) open_[stream.capture] = {call};
    const auto own = stream.kind == pb::STREAM_KIND_CAPTURE ? open_.find(stream.capture) : open_.end();
    if (own == open_.end()) return NoteOutside(call, stream);
    own->second.threads.insert(call.thread);
    if (call.op() != pb::OP_END_CAPTURE || call.fields.result() == protocol::kCaptureWrongThread) return;
    // A capture that failed has no replays, and a finding of its own.
    for (auto& [key, finding] : own->second.escapes) {
      if (!call.Succeeded()) break;
      const auto [entry, is_new] = findings_.try_emplace(key, finding);
      if (!is_new) entry->second.count += finding.count;
    }
    open_.erase(own);
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, finding] : findings_) report.findings.push_back(finding);
  }

 private:
  using Findings = std::map<std::tuple<uint32_t, const pb::Api*, Severity>, Finding>;

  struct Capture {
    CallRef begin;
    std::set<uint32_t> threads;  // that have made a call in it
    Findings escapes;
  };

  void NoteOutside(const Call& call, const StreamDefinition& stream) {
    const Work* work = model_.state.work();
    if (work == nullptr || !call.Succeeded() || stream.kind == pb::STREAM_KIND_CAPTURE) return;
    if (!work->RunsCode() && work->nature != Nature::kTransfer) return;
    const auto capture = std::find_if(open_.rbegin(), open_.rend(),
                                      [&](const auto& entry) { return entry.second.threads.contains(call.thread); });
    if (capture == open_.rend()) return;
    // Another stream is named on purpose; the default one is what a forgotten argument gives.
    const bool by_default = stream.kind == pb::STREAM_KIND_LEGACY || stream.kind == pb::STREAM_KIND_PER_THREAD;
    const Severity severity = by_default ? Severity::kWarning : Severity::kNote;
    const auto [entry, is_new] = capture->second.escapes.try_emplace({model_.sites.Of(call).id, call.api, severity});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return;
    }
    finding = Blame(model_, Kind::kCaptureEscape, severity, *work);
    fact::Escape& facts = *finding.facts.mutable_escape();
    *facts.mutable_work() = Mention(model_, *work);
    *facts.mutable_stream() = StreamFact(model_, stream.id);
    *facts.mutable_began() = Mention(model_, capture->second.begin);
    finding.related.push_back(Relate(model_, Role::kCaptureBegan, capture->second.begin));
  }

  std::map<uint64_t, Capture> open_;
  Findings findings_;
};

}  // namespace

std::unique_ptr<Check> CheckCaptureEscapes(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<CaptureEscapes>(model, options);
}

}  // namespace culprit
