#include "collector/launch/follower.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "collector/analysis/analysis.h"
#include "collector/ingest/liveness.h"
#include "collector/report/wording.h"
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
  Follow(discovery_.Rest(static_cast<uint32_t>(program_.pid())));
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
  Follow(discovery_.Poll());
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

void Follower::Follow(const std::vector<Discovery::Found>& processes) {
  for (const auto& [folder, identity] : processes) {
    entries_[folder] = {identity, std::make_unique<FollowedProcess>(folder, IsOfThisMachine(identity), program_,
                                                                    symbols_, options_.analysis)};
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
  if (process.WaitsUnwatchedFor() >= options_.hang_timeout_ns && !std::exchange(unwatched_noticed_, true)) {
    Notify(
        Format("process {} has long been waiting, but has no progress markers that could tell a hang from work, so it "
               "is not ended; `culprit doctor` checks them",
               process.pid()));
  }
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
