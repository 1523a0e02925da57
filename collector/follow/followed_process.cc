#include "collector/follow/followed_process.h"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "collector/debug_log/debug_log.h"
#include "collector/follow/ending.h"
#include "collector/follow/health.h"
#include "collector/follow/sources_text.h"
#include "collector/follow/whole_run.h"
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
      folder_(folder),
      index_(index),
      is_go_(owned_ && IsGoProgram(identity)) {
  StartAnalysis();
  DebugLog(Format("following {}", folder.string()));
  if (following.launcher != nullptr) return;
  notes_ = ReadNotes(folder);
  seen_running_ = IsRunning();
  if (!seen_running_) return;
  const bool was_watched = notes_.has_watch();
  Watch();
  if (!was_watched) watched_since_ns_ = notes_.watch().time_ns();
}

void FollowedProcess::StartAnalysis() {
  analysis_ = std::make_unique<ProcessAnalysis>(folder_, following_.symbols, following_.options, /*compact=*/owned_,
                                                following_.observer, index_);
}

// The launcher can also see into a pid namespace.
bool FollowedProcess::IsRunning() const {
  const auto alive = following_.launcher != nullptr ? following_.launcher->IsAlive(folder_) : std::nullopt;
  return alive ? *alive && !WasReplaced(folder_) : culprit::IsRunning(folder_, definitions().process);
}

bool FollowedProcess::HasEnded() {
  if (IsRunning()) {
    seen_running_ = true;
    return false;
  }
  if (WasReplaced(folder_)) return true;
  if (owned_ && following_.launcher->WaitStatus(folder_, pid())) return true;
  if (owned_ && following_.launcher->IsProgram(pid())) return false;  // its status is about to be known
  // One that we have never seen may be alive in a pid namespace of its own.
  return seen_running_ || definitions().ended.has_value();
}

bool FollowedProcess::HasWaitedFor(uint64_t ns) const {
  const uint64_t now = protocol::ClockNs();
  return std::ranges::any_of(analysis_->reader().OpenCalls(),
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
  const bool caught_up = analysis_->Read(gone_ ? UINT64_MAX : protocol::ClockNs(), budget);
  LogChanges(caught_up);
  NoteFault();
  if (!owned_ || !analysis_->reader().overtaken()) return caught_up;
  // A fault may still come, so go on from the oldest calls that are left.
  DebugLog(Format("process {}: its calls were dropped before they were read; starting again", pid()));
  Report so_far = analysis_->Conclude(notes_, /*running=*/true);
  if (earlier_) AddEarlierFindings(std::move(*earlier_), so_far);
  earlier_ = std::move(so_far);
  StartAnalysis();
  return false;
}

bool FollowedProcess::Advance() {
  if (!local_) return true;
  if (!gone_ && HasEnded()) NoteEnding();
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
  const ProcessReader& reader = analysis_->reader();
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

void FollowedProcess::NoteHangTimeout(uint64_t timeout_ns, bool silent) {
  if (silent) notes_.set_silent(true);
  notes_.set_hang_timeout_ns(timeout_ns);
  SaveNotes();
}

void FollowedProcess::NoteEnding() {
  gone_ = true;
  if (WasReplaced(folder_)) {
    notes_.mutable_ended()->Clear();
    return;
  }
  if (!owned_) return;
  // The driver makes it readable to all, and it has the program's code and registers.
  const fs::path dump = folder_.parent_path() / BaseName(protocol::GpuDumpName(definitions().process.host(), pid()));
  std::error_code absent;
  fs::permissions(dump, fs::perms::owner_read | fs::perms::owner_write, absent);
  // The launcher learns of a child's status only once that is no zombie any more.
  std::optional<int> status = ZombieStatus(definitions().process);
  if (!status) status = following_.launcher->WaitStatus(folder_, pid());
  if (status && WIFSIGNALED(*status)) notes_.mutable_ended()->set_signal(WTERMSIG(*status));
  if (status && WIFEXITED(*status)) notes_.mutable_ended()->set_status(WEXITSTATUS(*status));
  if (!status && is_go_ && !following_.launcher->IsJobEnded()) {
    notes_.mutable_ended();
    notes_.set_presumed_exit(true);
  }
  SaveNotes();
}

void FollowedProcess::SaveNotes() {
  notes_saved_ns_ = protocol::ClockNs();
  if (owned_ && notes_.ByteSizeLong() != 0) WriteNotes(folder(), notes_);
}

Report FollowedProcess::Snapshot() {
  if (following_.launcher != nullptr) analysis_->LearnSymbols();
  Report report = analysis_->Conclude(notes_, !gone_);
  if (gone_ && WasReplaced(folder_)) report.processes.front().exit_by = ExitBy::kExec;
  if (notes_.presumed_exit()) report.processes.front().exit_by = ExitBy::kPresumption;
  if (earlier_) AddEarlierFindings(*earlier_, report);
  for (Caveat& caveat : report.caveats) {
    if (caveat.type == Caveat::Type::kRotated && owned_)
      caveat = {Caveat::Type::kFellBehind, Format("process {}", pid())};
  }
  return report;
}

Report FollowedProcess::ConcludeRest() {
  if (!Read(UINT64_MAX)) Read(UINT64_MAX);  // it was overtaken, and has started again
  if (gone_) analysis_->Close();
  SaveNotes();
  analysis_->EndObservation();
  DebugLog(Format("process {}: concluded after {}{}", pid(), Count(analysis_->reader().calls(), "call"),
                  gone_ ? "" : ", while it is still running"));
  Report report = Snapshot();
  if (report.processes.front().ending == Ending::kRunning) {
    report.caveats.push_back({Caveat::Type::kStillRunning, Format("process {}", pid())});
  }
  return report;
}

Report FollowedProcess::Finish() {
  if (!gone_ && !IsRunning()) NoteEnding();
  const AnalysisOptions& options = following_.options;
  auto stored = following_.launcher == nullptr && !seen_running_ ? LoadReport(folder_, options) : std::nullopt;
  if (!stored) {
    Report report = ConcludeRest();
    if (owned_ && gone_ && definitions().horizon) StoreReport(folder_, report, options);
    return report;
  }
  DebugLog(Format("process {}: using the findings that its launcher stored", pid()));
  if (stored->same_options && following_.observer == nullptr) return AsStored(std::move(*stored));
  // The stored findings name calls by their numbers in the whole run.
  const uint64_t calls = stored->report.processes.front().calls;
  analysis_->NumberCallsAfter(calls - std::min(calls, CountKeptCalls(folder_)));
  Report kept = ConcludeRest();
  return stored->same_options ? AsStored(std::move(*stored))
                              : WithStoredFindings(std::move(*stored), std::move(kept), options);
}

}  // namespace culprit
