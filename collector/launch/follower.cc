#include "collector/launch/follower.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "collector/analysis/analysis.h"
#include "collector/ingest/liveness.h"
#include "collector/report/wording.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

constexpr std::chrono::milliseconds kRest{100};
constexpr uint64_t kTimeToTerminateNs = 5'000'000'000;

bool IsStillRunning(const fs::path& folder, const pb::Process& identity) {
  Definitions definitions;
  definitions.process = identity;
  return IsRunning(folder, definitions);
}

}  // namespace

Report Follower::Run() {
  while (!program_.WaitStatus()) {
    if (Turn()) program_.WaitFor(kRest);
  }
  // What we have begun to end must not be left behind, holding its GPU.
  while (kill_at_ && AnyRunning()) {
    Turn();
    std::this_thread::sleep_for(kRest);
  }
  if (options_.on_program_end) options_.on_program_end();
  Discover(/*last=*/true);
  std::vector<Report> parts;
  for (auto& [folder, entry] : entries_) {
    Guarded(folder, entry, [this, &report = entry.report](FollowedProcess& process) {
      report = process.Finish();
      ReportFirstFault(process);
    });
    entry.process.reset();
    if (entry.report) parts.push_back(std::move(*entry.report));
  }
  symbols_.Save(trace_);
  Report report = AssembleReport({trace_}, std::move(parts));
  report.caveats.insert(report.caveats.end(), failures_.begin(), failures_.end());
  report.complete = report.complete && failures_.empty();
  return report;
}

// Returns true if there is nothing more to read for now.
bool Follower::Turn() {
  Discover(/*last=*/false);
  bool idle = true;
  for (auto& item : entries_) {
    Entry& entry = item.second;
    Guarded(item.first, entry, [&](FollowedProcess& process) {
      const bool caught_up = process.Advance();
      idle = idle && caught_up;
      ReportFirstFault(process);
      if (!caught_up) return;
      EndIfStuck(process);
      if (process.gone()) entry.report = process.Finish();
    });
    if (entry.report) entry.process.reset();
  }
  if (kill_at_ && protocol::ClockNs() >= *kill_at_) {
    SignalAll(SIGKILL);
    kill_at_.reset();
  }
  return idle;
}

void Follower::Discover(bool last) {
  for (const fs::path& folder : ProcessFolders(trace_)) {
    if (entries_.contains(folder) || others_.contains(folder)) continue;
    ProcessReader reader(folder, /*compact=*/false);
    reader.ReadDefinitions();
    const pb::Process& identity = reader.definitions().process;
    if (!identity.has_pid()) {
      // It has only just begun, or had no room to say who it is. If that was the program, its losses must show.
      const std::string programs = Format("{}-{}-", protocol::HostName(), program_.pid());
      if (!last || !(others_.empty() || folder.filename().string().starts_with(programs))) continue;
    } else if (identity.launcher() != launcher_) {
      others_.insert(folder);
      continue;
    }
    Entry& entry = entries_[folder];
    entry.identity = identity;
    entry.process =
        std::make_unique<FollowedProcess>(folder, IsOfThisMachine(identity), program_, symbols_, options_.analysis);
  }
}

// One process's analysis may fail, for want of memory say, without taking the others' with it.
template <typename Step>
void Follower::Guarded(const fs::path& folder, Entry& entry, Step step) {
  try {
    if (entry.process != nullptr) step(*entry.process);
  } catch (const std::exception& error) {
    entry.process.reset();
    failures_.push_back(Format("the analysis of {} failed: {}", folder.filename().string(), error.what()));
    Notify(failures_.back());
  }
}

// A server may linger after a fault, and its container may be gone by the time that it ends.
void Follower::ReportFirstFault(FollowedProcess& process) {
  if (!process.HasFaulted() || std::exchange(fault_reported_, true)) return;
  const Report report = AssembleReport({trace_}, {process.Snapshot()});
  symbols_.Save(trace_);
  if (options_.on_first_fault) options_.on_first_fault(report, trace_);
}

void Follower::EndIfStuck(FollowedProcess& process) {
  if (options_.hang_timeout_ns == 0 || ending_) return;
  const uint64_t stuck_ns = process.StuckFor();
  if (stuck_ns < options_.hang_timeout_ns) return;
  process.NoteHangTimeout(options_.hang_timeout_ns);
  Notify(Format("process {} has waited {} for a GPU that makes no progress; ending the program", process.pid(),
                Duration(stuck_ns)));
  ending_ = true;
  kill_at_ = protocol::ClockNs() + kTimeToTerminateNs;
  SignalAll(SIGTERM);
}

void Follower::SignalAll(int number) {
  program_.Signal(number);
  for (const auto& [folder, entry] : entries_) {
    const auto pid = static_cast<pid_t>(entry.identity.pid());
    if (pid != program_.pid() && IsStillRunning(folder, entry.identity)) kill(pid, number);
  }
}

bool Follower::AnyRunning() const {
  return std::ranges::any_of(entries_,
                             [](const auto& item) { return IsStillRunning(item.first, item.second.identity); });
}

void Follower::Notify(const std::string& text) const {
  if (options_.on_notice) options_.on_notice(text);
}

}  // namespace culprit
