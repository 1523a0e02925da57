// Work on the same memory, of which one writes, that nothing orders.
#include <map>

#include "collector/checks/check.h"
#include "collector/evidence/access_history.h"
#include "collector/evidence/kernel_races.h"
#include "collector/evidence/raced_work.h"
#include "collector/report/text.h"
#include "collector/state/pieces.h"
#include "collector/symbols/operations.h"

namespace culprit {
namespace {

class StreamRaces : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    for (const Change& change : model_.state.changes()) {
      if (change.fate != Fate::kCreated && change.object.traits().addressed)
        history_.Forget(change.object.creation.number);
      kernels_.Apply(change, nullptr);
    }
    const Work* work = model_.state.work();
    if (work == nullptr || !call.Succeeded()) return;
    const Stream* stream = model_.state.streams().Find(work->stream);
    if (stream == nullptr || stream->kind == pb::STREAM_KIND_CAPTURE) return;
    if (const auto race = kernels_.Add(*work, *stream)) Accuse(*race, *work, *stream);
    if (work->nature != Nature::kTransfer) return;

    const GpuProgress progress = model_.state.progress();
    bool accused = false;
    ForEachExtent(call.fields, [&](const Extent& extent) {
      // Pageable memory is dealt with before the call returns.
      const Object* memory = model_.state.memory().AllocationAt(extent.address);
      if (memory == nullptr || extent.bytes == 0 || memory->creation.op() == pb::OP_ADD_NODE) return;
      const Access access{call, {stream->id, work->ticket}, extent};
      const std::optional<Access> earlier = history_.Add(memory->creation.number, access, *stream, progress);
      if (earlier && !std::exchange(accused, true)) Accuse(access, *earlier, *stream);
    });
  }

  void OnBlocks(const BlockEvent* event) override {
    for (const Change& change : model_.state.block_changes())
      kernels_.Apply(change, event != nullptr && event->op() == pb::OP_RELEASE ? event : nullptr);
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
  void Describe(const KernelRaces::Use& use, fact::Race::Access& facts) const {
    *facts.mutable_call() = Mention(model_, use.call);
    if (use.kernel != 0) facts.mutable_call()->set_kernel(KernelName(model_, use.kernel));
    *facts.mutable_stream() = StreamFact(model_, use.point.stream);
    facts.set_writes(use.writes == Writes::kYes);
    const Site& site = model_.sites.Of(use.call);
    if (site.library) facts.set_library_place(Place(*site.library));
    if (!site.operator_name.empty()) return;  // PyTorch's own operators keep to the current stream
    const std::vector<Frame> frames = model_.sites.FramesBelowSite(use.call);
    if (const std::string_view name = libraries::CompiledOperator(frames); !name.empty())
      facts.set_compiled_operator(std::string(name));
  }

  // Null if the site has a finding already that is no less sure.
  template <typename Later>
  Finding* Start(const Later& blamed, const KernelRaces::Use& later, const KernelRaces::Use& earlier,
                 const Stream& stream, Severity severity) {
    if (severity != Severity::kNote) model_.raced.Add(earlier, later);
    const Site& site = model_.sites.Of(later.call);
    const auto [entry, is_new] = findings_.try_emplace({site.id, later.call.api});
    Finding& finding = entry->second;
    if (!is_new && severity <= finding.severity) {
      finding.count += severity == finding.severity ? 1 : 0;
      return nullptr;
    }
    finding = Blame(model_, Kind::kStreamRace, severity, blamed);
    fact::Race& facts = *finding.facts.mutable_race();
    Describe(earlier, *facts.mutable_earlier());
    Describe(later, *facts.mutable_later());
    facts.set_python(site.python && site.installed());
    finding.related.push_back(Relate(model_, Role::kOther, earlier.call, earlier.kernel));
    if (stream.idle_wait) {
      *facts.mutable_idle_wait() = Mention(model_, *stream.idle_wait);
      finding.related.push_back(Relate(model_, Role::kIdleWait, *stream.idle_wait));
    }
    return &finding;
  }

  void Accuse(const Access& later, const Access& earlier, const Stream& stream) {
    const auto as_use = [](const Access& access) {
      return KernelRaces::Use{
          .call = access.call, .point = access.point, .writes = access.extent.written ? Writes::kYes : Writes::kNo};
    };
    Finding* finding = Start(later.call, as_use(later), as_use(earlier), stream, Severity::kWarning);
    if (finding == nullptr) return;
    const Extent& a = earlier.extent;
    const Extent& b = later.extent;
    finding->bytes =
        std::min({a.bytes, b.bytes, std::min(a.address + a.span, b.address + b.span) - std::max(a.address, b.address)});
    finding->facts.mutable_race()->set_bytes(finding->bytes);
  }

  void Accuse(const KernelRaces::Race& race, const Work& work, const Stream& stream) {
    Finding* finding = Start(work, race.later, race.earlier, stream, race.doubt ? Severity::kNote : Severity::kWarning);
    if (finding == nullptr) return;
    const Released& memory = race.memory;
    const bool reused = memory.release.api != nullptr;
    fact::Race& facts = *finding->facts.mutable_race();
    facts.set_cause(race.cause);
    if (race.doubt) facts.set_doubt(*race.doubt);
    *facts.mutable_memory() =
        reused ? ObjectFact(model_, memory) : ObjectFact(model_, static_cast<const Object&>(memory));
    finding->related.push_back(Relate(model_, Role::kAllocated, memory.creation));
    if (reused) finding->related.push_back(Relate(model_, Role::kReleased, memory.release));
  }

  KernelRaces kernels_{model_};
  AccessHistory history_;
  std::map<std::pair<uint32_t, const pb::Api*>, Finding> findings_;
};

}  // namespace

std::unique_ptr<Check> CheckStreamRaces(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<StreamRaces>(model, options);
}

}  // namespace culprit
