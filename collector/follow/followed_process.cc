#include "collector/follow/followed_process.h"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "collector/debug_log/debug_log.h"
#include "collector/follow/health.h"
#include "collector/follow/sources_text.h"
#include "collector/ingest/liveness.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

constexpr uint64_t kRecordsPerTurn = 100'000;
constexpr uint64_t kLagLogIntervalNs = 1'000'000'000;

// Notes are for the case that everything is killed, which tends to happen while a thread is waiting.
constexpr uint64_t kNotesWhileWaitingNs = 250'000'000;
constexpr uint64_t kNotesOtherwiseNs = 2'000'000'000;

}  // namespace

FollowedProcess::FollowedProcess(const fs::path& folder, const pb::Process& identity, const Following& following,
                                 size_t index)
    : following_(following),
      local_(IsOfThisMachine(identity)),
      owned_(local_ && following.launcher != nullptr),
      analysis_(folder, following.symbols, following.options, /*compact=*/owned_, following.observer, index) {
  DebugLog(Format("following {}", folder.string()));
  if (following.launcher != nullptr) return;
  notes_ = ReadNotes(folder);
  if (!IsRunning()) return;
  const bool was_watched = notes_.has_watch();
  Watch();
  if (!was_watched) watched_since_ns_ = notes_.watch().time_ns();
}

bool FollowedProcess::IsRunning() const { return culprit::IsRunning(folder(), definitions().process); }

bool FollowedProcess::IsTheProgram() const {
  return owned_ && pid() == static_cast<uint32_t>(following_.launcher->pid()) && !WasReplaced(folder());
}

bool FollowedProcess::HasEnded() {
  if (IsRunning()) {
    seen_running_ = true;
    return false;
  }
  if (IsTheProgram()) return following_.launcher->WaitStatus().has_value();
  // One that we have never seen may be alive in a pid namespace of its own.
  return seen_running_ || definitions().ended.has_value() || WasReplaced(folder());
}

bool FollowedProcess::HasWaitedFor(uint64_t ns) const {
  const uint64_t now = protocol::ClockNs();
  return std::ranges::any_of(analysis_.reader().OpenCalls(),
                             [&](const Call* call) { return call->entered + ns < now; });
}

bool FollowedProcess::NeedsLongerWatch() const {
  const uint64_t hang_ns = following_.options.hang_ns;
  return watched_since_ns_ != 0 && IsRunning() && protocol::ClockNs() < watched_since_ns_ + hang_ns &&
         HasWaitedFor(hang_ns) && StuckFor() < hang_ns;
}

void FollowedProcess::Watch() {
  if (notes_.has_hang_timeout_ns()) return;  // what the markers do while it is being ended is no news
  // A process that is stopped, by a debugger perhaps, holds up its own host functions; that is no hang.
  const char state = protocol::ReadProcessStatus(pid()).value_or(protocol::ProcessStatus{}).state;
  pb::Watch watch = owned_ && (state == 'T' || state == 't') ? pb::Watch() : notes_.watch();
  if (UpdateWatch(definitions(), watch)) *notes_.mutable_watch() = std::move(watch);
}

bool FollowedProcess::Read(uint64_t budget) {
  if (!gone_) Watch();
  const bool caught_up = analysis_.Read(gone_ ? UINT64_MAX : protocol::ClockNs(), budget);
  LogChanges(caught_up);
  NoteFault();
  return caught_up;
}

bool FollowedProcess::Advance() {
  if (!local_) return true;
  gone_ = gone_ || HasEnded();
  const bool caught_up = Read(owned_ ? kRecordsPerTurn : UINT64_MAX);
  const uint64_t interval = HasWaitedFor(kNotesWhileWaitingNs) ? kNotesWhileWaitingNs : kNotesOtherwiseNs;
  if (notes_.has_watch() && protocol::ClockNs() >= notes_saved_ns_ + interval) SaveNotes();
  return caught_up;
}

void FollowedProcess::LogChanges(bool caught_up) {
  if (std::string sources = SourcesText(definitions()); sources != logged_sources_) {
    logged_sources_ = std::move(sources);
    DebugLog(Format("process {}: {}", pid(), logged_sources_));
  }
  const uint64_t now = protocol::ClockNs();
  if (caught_up || now < lag_logged_ns_ + kLagLogIntervalNs) return;
  lag_logged_ns_ = now;
  const ProcessReader& reader = analysis_.reader();
  DebugLog(Format("process {}: the collector is {} behind, at call {}", pid(),
                  Duration(now - std::min(now, reader.last_time())), reader.calls()));
}

void FollowedProcess::NoteFault() {
  if (!owned_ || !HasFaulted() || std::exchange(fault_noted_, true)) return;
  std::vector<std::string> gpus;
  for (const auto& [id, context] : definitions().contexts) {
    const std::string& gpu = context.device().pci_bus_id();
    if (!gpu.empty() && std::ranges::find(gpus, gpu) == gpus.end()) gpus.push_back(gpu);
  }
  for (pb::Health& health : ReadHealth(gpus)) *notes_.add_health() = std::move(health);
  DebugLog(Format("process {}: a device fault; NVML answered for {} of {}", pid(), notes_.health_size(),
                  Count(gpus.size(), "GPU")));
  SaveNotes();
}

void FollowedProcess::NoteHangTimeout(uint64_t timeout_ns) {
  notes_.set_hang_timeout_ns(timeout_ns);
  SaveNotes();
}

void FollowedProcess::NoteEnding() {
  if (!IsTheProgram()) return;
  const auto status = following_.launcher->WaitStatus();
  if (status && WIFSIGNALED(*status)) notes_.mutable_ended()->set_signal(WTERMSIG(*status));
  if (status && WIFEXITED(*status)) notes_.mutable_ended()->set_status(WEXITSTATUS(*status));
}

void FollowedProcess::SaveNotes() {
  notes_saved_ns_ = protocol::ClockNs();
  if (owned_ && notes_.ByteSizeLong() != 0) WriteNotes(folder(), notes_);
}

Report FollowedProcess::Snapshot() {
  if (following_.launcher != nullptr) analysis_.LearnSymbols();
  return analysis_.Conclude(notes_, !gone_);
}

Report FollowedProcess::Finish() {
  gone_ = gone_ || !IsRunning();
  NoteEnding();
  SaveNotes();
  Read(UINT64_MAX);
  if (gone_) {
    analysis_.Close();
  } else {
    SaveNotes();
  }
  analysis_.EndObservation();
  DebugLog(Format("process {}: concluded after {}{}", pid(), Count(analysis_.reader().calls(), "call"),
                  gone_ ? "" : ", while it is still running"));
  return Snapshot();
}

}  // namespace culprit
