// Copies and memsets on overlapping bytes, one of them a write, that nothing orders.
#include <deque>
#include <map>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

constexpr size_t kRememberedPerStream = 256;

class StreamRaces : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if ((call.op() != pb::OP_COPY && call.op() != pb::OP_MEMSET) || !call.Succeeded()) return;
    const Stream* stream = scene_.state.streams().Find(call.fields.stream());
    const Work* work = scene_.state.work();
    if (stream == nullptr || work == nullptr || stream->opaque || stream->kind == pb::STREAM_KIND_CAPTURE) return;

    std::vector<Access> mine;
    const auto add = [&](uint64_t address, uint64_t span, bool writes) {
      // Pageable memory is dealt with before the call returns, and pitched rows may interleave without touching.
      const Object* memory = scene_.state.objects().MemoryAt(address);
      if (memory == nullptr || span > call.fields.bytes() || call.fields.bytes() == 0) return;
      mine.push_back({call, work->ticket, memory->creation.number, address, address + call.fields.bytes(), writes});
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
      report.findings.back().evidence.emplace_back(
          "the trace is incomplete, so what orders them may be missing from it");
    }
  }

 private:
  struct Access {
    CallRef call;
    uint64_t ticket;
    uint64_t allocation;  // a pool orders the reuse of its addresses itself
    uint64_t start;
    uint64_t end;
    bool writes;
  };

  void Compare(const Stream& stream, const std::vector<Access>& mine) {
    bool found = false;
    for (auto entry = accesses_.begin(); entry != accesses_.end();) {
      const Stream* other = scene_.state.streams().Find(entry->first);
      std::deque<Access>& theirs = entry->second;
      while (other != nullptr && !theirs.empty() && theirs.front().ticket <= other->synced) theirs.pop_front();
      if (other != &stream && (other == nullptr || theirs.empty())) {
        entry = accesses_.erase(entry);
        continue;
      }
      const uint64_t ordered = other == &stream ? UINT64_MAX : Lookup(stream.clock, other->id).maybe;
      for (auto earlier = theirs.rbegin(); !found && earlier != theirs.rend() && earlier->ticket > ordered; ++earlier) {
        for (const Access& later : mine) {
          if (found || !Conflict(*earlier, later) || IsOrderedByLegacy(stream, *other)) continue;
          Accuse(later, stream, *earlier, *other);
          found = true;
        }
      }
      ++entry;
    }
  }

  static bool Conflict(const Access& a, const Access& b) {
    return (a.writes || b.writes) && a.allocation == b.allocation && a.start < b.end && b.start < a.end;
  }

  // Holds even for calls that overlapped on the host, where the clocks cannot say which came first.
  static bool IsOrderedByLegacy(const Stream& a, const Stream& b) {
    return a.context == b.context && (a.kind == pb::STREAM_KIND_LEGACY || b.kind == pb::STREAM_KIND_LEGACY) &&
           a.kind != pb::STREAM_KIND_NON_BLOCKING && b.kind != pb::STREAM_KIND_NON_BLOCKING;
  }

  void Accuse(const Access& later, const Stream& stream, const Access& earlier, const Stream& other) {
    const auto [entry, is_new] = findings_.try_emplace({scene_.sites.Of(later.call).id, later.call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return;
    }
    finding = Blame(scene_, Kind::kStreamRace, Severity::kWarning, later.call);
    finding.bytes = std::min(later.end, earlier.end) - std::max(later.start, earlier.start);
    finding.message = Format("{} {} {} that {} {} on another stream, and nothing orders the two", finding.api,
                             later.writes ? "writes" : "reads", Bytes(finding.bytes), earlier.call.api->name(),
                             earlier.writes ? "writes" : "reads");
    finding.evidence.push_back("this one is on " + StreamName(scene_, stream.id));
    finding.evidence.push_back(
        Format("the other, at {}, is on {}", At(scene_, earlier.call), StreamName(scene_, other.id)));
    if (stream.kind == pb::STREAM_KIND_LEGACY || other.kind == pb::STREAM_KIND_LEGACY) {
      finding.evidence.emplace_back("a non-blocking stream is not ordered with the default stream");
    }
    finding.advice = "put both on one stream, or record an event after the first and have this stream wait for it";
    finding.related.push_back(Relate(scene_, "other", earlier.call));
  }

  std::map<uint32_t, std::deque<Access>> accesses_;  // by stream
  std::map<std::pair<uint32_t, const pb::Api*>, Finding> findings_;
};

}  // namespace

std::unique_ptr<Check> CheckStreamRaces(const Scene& scene) { return std::make_unique<StreamRaces>(scene); }

}  // namespace culprit
