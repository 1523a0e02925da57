#include "shim/tracer/ranges.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxEarlyRanges = 1024;

struct EarlyRange {
  pthread_t thread;
  uint64_t id;
  uint64_t domain;
  std::string name;
};

struct EarlyRanges {
  std::mutex mutex;
  std::vector<EarlyRange> open;
};

std::atomic<EarlyRanges*> early_ranges = nullptr;

std::atomic<bool> dropped_early_range = false;
std::atomic<bool> cut_name = false;

void WriteLimits(Definitions& definitions) {
  if (dropped_early_range) definitions.NoteLimit(wire::Limit::kEarlyRanges);
  if (cut_name) definitions.NoteLimit(wire::Limit::kRangeName);
}

void Reach(std::atomic<bool>& limit) {
  limit = true;
  if (Tracer* tracer = RunningTracer()) WriteLimits(tracer->definitions);
}

EarlyRanges& Early() {
  if (early_ranges == nullptr) {
    auto* made = new EarlyRanges;
    if (EarlyRanges* none = nullptr; !early_ranges.compare_exchange_strong(none, made)) delete made;
  }
  return *early_ranges;
}

void WriteRange(Lane& lane, uint32_t kind, uint64_t id, uint64_t domain, std::string_view name) {
  lane.WriteTimed(kind, protocol::ClockNs(), name.size(), [&](Encoder& out) {
    out.Text(wire::Range::kName, name);
    out.Number(wire::Range::kId, id);
    out.Number(wire::Range::kDomain, domain);
  });
}

// A range with an id concerns every thread, so it goes into the trace as soon as there is one.
Recorder* RecorderFor(uint64_t id) { return id != 0 && RunningTracer() != nullptr ? ThisRecorder() : thread_recorder; }

}  // namespace

void OpenRange(uint64_t id, const void* domain, std::string_view name) {
  const KeepErrno keep_errno;
  if (name.size() > kMaxRangeNameBytes) Reach(cut_name);
  name = name.substr(0, kMaxRangeNameBytes);
  if (Recorder* recorder = RecorderFor(id)) {
    WriteRange(recorder->lane(), wire::Record::kRangeStart, id, reinterpret_cast<uintptr_t>(domain), name);
    return;
  }
  EarlyRanges& state = Early();
  const std::lock_guard lock(state.mutex);
  if (state.open.size() == kMaxEarlyRanges) {
    state.open.erase(state.open.begin());
    Reach(dropped_early_range);
  }
  state.open.push_back({pthread_self(), id, reinterpret_cast<uintptr_t>(domain), std::string(name)});
}

void CloseRange(uint64_t id, const void* domain) {
  const KeepErrno keep_errno;
  if (Recorder* recorder = RecorderFor(id)) {
    WriteRange(recorder->lane(), wire::Record::kRangeEnd, id, reinterpret_cast<uintptr_t>(domain), {});
    return;
  }
  EarlyRanges& state = Early();
  const std::lock_guard lock(state.mutex);
  const auto found = std::find_if(state.open.rbegin(), state.open.rend(), [&](const EarlyRange& range) {
    return range.id == id &&
           (id != 0 || (range.thread == pthread_self() && range.domain == reinterpret_cast<uintptr_t>(domain)));
  });
  if (found != state.open.rend()) state.open.erase(std::next(found).base());
}

void WriteEarlyRanges(Lane& lane, Definitions& definitions) {
  WriteLimits(definitions);
  EarlyRanges* state = early_ranges;
  if (state == nullptr) return;
  const std::lock_guard lock(state->mutex);
  std::erase_if(state->open, [&](const EarlyRange& range) {
    if (range.id == 0 && range.thread != pthread_self()) return false;
    WriteRange(lane, wire::Record::kRangeStart, range.id, range.domain, range.name);
    return true;
  });
}

void AbandonEarlyRanges() {
  if (early_ranges != nullptr) early_ranges = new EarlyRanges;
}

}  // namespace culprit::shim
