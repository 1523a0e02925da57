#include "collector/launch/followed_process.h"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "collector/ingest/liveness.h"
#include "collector/launch/health.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

constexpr uint64_t kRecordsPerTurn = 100'000;

// Notes are for the case that everything is killed, which tends to happen while a thread is waiting.
constexpr uint64_t kNotesWhileWaitingNs = 250'000'000;
constexpr uint64_t kNotesOtherwiseNs = 2'000'000'000;

}  // namespace

FollowedProcess::FollowedProcess(const fs::path& folder, bool local, const Program& program, SymbolStore& symbols,
                                 const AnalysisOptions& options)
    : program_(program), local_(local), analysis_(folder, symbols, options, /*compact=*/local) {
  analysis_.Read(0, 0);  // the definitions say which process this is
}

bool FollowedProcess::IsRunning() const { return culprit::IsRunning(folder(), definitions()); }

bool FollowedProcess::IsTheProgram() const {
  return local_ && pid() == static_cast<uint32_t>(program_.pid()) && !WasReplaced(folder());
}

bool FollowedProcess::HasEnded() {
  if (IsRunning()) {
    seen_running_ = true;
    return false;
  }
  if (IsTheProgram()) return program_.WaitStatus().has_value();
  // One that we have never seen may be alive in a pid namespace of its own.
  return seen_running_ || definitions().ended.has_value() || WasReplaced(folder());
}

void FollowedProcess::Watch() {
  if (notes_.has_hang_timeout_ns()) return;  // what the markers do while it is being ended is no news
  // A process that is stopped, by a debugger perhaps, holds up its own host functions; that is no hang.
  const char state = protocol::ReadProcessStatus(pid()).value_or(protocol::ProcessStatus{}).state;
  pb::Watch watch = state == 'T' || state == 't' ? pb::Watch() : notes_.watch();
  if (UpdateWatch(definitions(), watch)) *notes_.mutable_watch() = std::move(watch);
}

bool FollowedProcess::Advance() {
  if (!local_) return true;
  gone_ = gone_ || HasEnded();
  if (!gone_) Watch();
  const uint64_t now = protocol::ClockNs();
  const bool caught_up = analysis_.Read(gone_ ? UINT64_MAX : now, kRecordsPerTurn);
  NoteFault();
  const bool waiting = std::ranges::any_of(
      analysis_.reader().OpenCalls(), [&](const Call* call) { return call->entered + kNotesWhileWaitingNs < now; });
  if (notes_.has_watch() && now >= notes_saved_ns_ + (waiting ? kNotesWhileWaitingNs : kNotesOtherwiseNs)) SaveNotes();
  return caught_up;
}

void FollowedProcess::NoteFault() {
  if (!local_ || !HasFaulted() || std::exchange(fault_noted_, true)) return;
  std::vector<std::string> gpus;
  for (const auto& [id, context] : definitions().contexts) {
    const std::string& gpu = context.device().pci_bus_id();
    if (!gpu.empty() && std::ranges::find(gpus, gpu) == gpus.end()) gpus.push_back(gpu);
  }
  for (pb::Health& health : ReadHealth(gpus)) *notes_.add_health() = std::move(health);
  SaveNotes();
}

void FollowedProcess::NoteHangTimeout(uint64_t timeout_ns) {
  notes_.set_hang_timeout_ns(timeout_ns);
  SaveNotes();
}

void FollowedProcess::SaveNotes() {
  notes_saved_ns_ = protocol::ClockNs();
  if (local_ && notes_.ByteSizeLong() != 0) WriteNotes(folder(), notes_);
}

Report FollowedProcess::Snapshot() {
  analysis_.LearnSymbols();
  return analysis_.Conclude(notes_, !gone_);
}

Report FollowedProcess::Finish() {
  gone_ = gone_ || !IsRunning();
  if (const auto status = program_.WaitStatus(); status && IsTheProgram()) {
    if (WIFSIGNALED(*status)) notes_.mutable_ended()->set_signal(WTERMSIG(*status));
    if (WIFEXITED(*status)) notes_.mutable_ended()->set_status(WEXITSTATUS(*status));
  }
  if (!gone_) Watch();
  SaveNotes();
  analysis_.Read(gone_ ? UINT64_MAX : protocol::ClockNs(), UINT64_MAX);
  NoteFault();
  if (gone_) analysis_.Close();
  return Snapshot();
}

}  // namespace culprit
