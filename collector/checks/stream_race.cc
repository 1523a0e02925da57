// Copies and memsets on overlapping bytes, one of them a write, that nothing orders.
#include <deque>
#include <map>

#include "collector/checks/check.h"

namespace culprit {
namespace {

constexpr size_t kRememberedPerStream = 256;

class StreamRaces : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (!call.traits().transfer || !call.Succeeded()) return;
    const Stream* stream = model_.state.streams().Find(call.fields.stream());
    const Work* work = model_.state.work();
    if (stream == nullptr || work == nullptr || stream->kind == pb::STREAM_KIND_CAPTURE) return;

    std::vector<Access> mine;
    const auto add = [&](uint64_t address, uint64_t span, bool writes) {
      // Pageable memory is dealt with before the call returns, and pitched rows may interleave without touching.
      const Object* memory = model_.state.memory().At(address);
      if (memory == nullptr || span > call.fields.bytes() || call.fields.bytes() == 0) return;
      mine.push_back(
          {call, {stream->id, work->ticket}, memory->creation.number, address, address + call.fields.bytes(), writes});
    };
    add(call.fields.handle(), call.fields.handle_span(), true);
    add(call.fields.source(), call.fields.source_span(), false);
    Compare(*stream, mine);
    std::deque<Access>& kept = accesses_[stream->id];
    kept.insert(kept.end(), mine.begin(), mine.end());
    while (kept.size() > kRememberedPerStream) kept.pop_front();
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
  struct Access {
    CallRef call;
    Point point;
    uint64_t allocation;  // a pool orders the reuse of its addresses itself
    uint64_t start;
    uint64_t end;
    bool writes;
  };

  void Compare(const Stream& stream, const std::vector<Access>& mine) {
    const GpuProgress progress = model_.state.progress();
    for (auto entry = accesses_.begin(); entry != accesses_.end();) {
      std::deque<Access>& theirs = entry->second;
      while (!theirs.empty() && progress.OrderOf(theirs.front().point, nullptr) == Order::kBefore) theirs.pop_front();
      for (auto earlier = theirs.rbegin();
           earlier != theirs.rend() && progress.OrderOf(earlier->point, &stream) == Order::kUnordered; ++earlier) {
        for (const Access& later : mine) {
          if (Conflict(*earlier, later)) return Accuse(later, *earlier);
        }
      }
      entry = theirs.empty() ? accesses_.erase(entry) : std::next(entry);
    }
  }

  static bool Conflict(const Access& a, const Access& b) {
    return (a.writes || b.writes) && a.allocation == b.allocation && a.start < b.end && b.start < a.end;
  }

  void Describe(const Access& access, fact::Race::Access& facts) const {
    *facts.mutable_call() = Mention(model_, access.call);
    *facts.mutable_stream() = StreamFact(model_, access.point.stream);
    facts.set_writes(access.writes);
  }

  void Accuse(const Access& later, const Access& earlier) {
    const auto [entry, is_new] = findings_.try_emplace({model_.sites.Of(later.call).id, later.call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return;
    }
    finding = Blame(model_, Kind::kStreamRace, Severity::kWarning, later.call);
    finding.bytes = std::min(later.end, earlier.end) - std::max(later.start, earlier.start);
    fact::Race& facts = *finding.facts.mutable_race();
    facts.set_bytes(finding.bytes);
    Describe(earlier, *facts.mutable_earlier());
    Describe(later, *facts.mutable_later());
    finding.related.push_back(Relate(model_, Role::kOther, earlier.call));
  }

  std::map<uint32_t, std::deque<Access>> accesses_;  // by stream
  std::map<std::pair<uint32_t, const pb::Api*>, Finding> findings_;
};

}  // namespace

std::unique_ptr<Check> CheckStreamRaces(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<StreamRaces>(model, options);
}

}  // namespace culprit
