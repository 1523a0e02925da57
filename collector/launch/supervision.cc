#include "collector/launch/supervision.h"

#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "collector/analysis/analysis.h"
#include "collector/debug_log/debug_log.h"
#include "collector/follow/untraced.h"
#include "collector/ingest/liveness.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/run.h"

namespace culprit {
namespace {

constexpr std::chrono::milliseconds kRest{100};
constexpr uint64_t kSilentWaitNs = 1'000'000'000;
constexpr uint64_t kTimeToTerminateNs = 5'000'000'000;

// If so, a process in the trace that has lost the launcher's id is still ours.
bool IsOnlyLauncher() { return !protocol::JobRank() && protocol::Variable(protocol::kRunIdVariable).empty(); }

}  // namespace

Supervision::Supervision(const LaunchOptions& options, fs::path trace, std::string launcher, Program& program,
                         Announcements& announcements)
    : options_(options),
      trace_(std::move(trace)),
      launcher_(std::move(launcher)),
      program_(program),
      announcements_(announcements),
      children_(announcements, trace_, program.pid(), launcher_),
      following_{options.analysis, symbols_, this},
      follower_({.on_turn =
                     [this](FollowedProcess& process, bool caught_up) {
                       ReportFirstFault(process);
                       if (caught_up) EndIfStuck(process);
                       if (process.IsRank()) ranks_[process.folder()] = caught_up ? &process : nullptr;
                       if (!process.gone()) return;
                       ranks_.erase(process.folder());
                       announcements_.Forget(process.folder());
                     },
                 .on_failure =
                     [this](const fs::path& folder, const std::exception& error) {
                       ranks_.erase(folder);
                       failures_.push_back({Caveat::Type::kAnalysisFailed, folder.filename().string(), error.what()});
                       Notify(Format("the analysis of {} failed: {}", folder.filename().string(), error.what()));
                     }}) {}

Report Supervision::Run() {
  follower_.FollowWhile([this] { return GoesOn(); }, [this] { Rest(); });
  if (options_.on_program_end) options_.on_program_end();
  const uint64_t ended_ns = protocol::ClockNs();
  AddLingerers(failures_);
  Discover(/*last=*/true);
  Merger parts;
  for (Report& part : follower_.Finish()) parts.Add(std::move(part));
  symbols_.Save(trace_);
  DebugLog(Format("reading the rest of the trace took {}", Duration(protocol::ClockNs() - ended_ns)));
  Report report = AssembleReport({trace_}, std::move(parts));
  report.caveats.insert(report.caveats.end(), failures_.begin(), failures_.end());
  AddUntracedCaveats(trace_, report.caveats);
  std::ranges::copy(children_.unmarked(), std::back_inserter(report.caveats));
  return report;
}

bool Supervision::GoesOn() {
  if (kill_at_ && protocol::ClockNs() >= *kill_at_) {
    SignalAll(SIGKILL);
    kill_at_.reset();
  }
  Discover(/*last=*/false);
  EndIfSilent();
  // What we have begun to end must not be left behind, holding its GPU.
  return !program_.WaitStatus() || (kill_at_ && AnyRunning()) || WaitsForChildren();
}

void Supervision::Rest() {
  // Under a small size limit, calls must be read sooner than they are dropped. A fast program writes about this much.
  constexpr uint64_t kBytesPerMillisecond = 200'000;
  const uint64_t limit = options_.max_size.value_or(0);
  const std::chrono::milliseconds to_fill(limit / kBytesPerMillisecond);
  if (!program_.WaitStatus()) {
    program_.WaitFor(limit != 0 ? std::min(kRest, to_fill) : kRest);
  } else if (kill_at_ || waiting_since_ns_) {
    std::this_thread::sleep_for(kRest);
  }
}

std::optional<int> Supervision::WaitStatus(const fs::path& folder, uint32_t pid) const {
  return IsProgram(pid) ? program_.WaitStatus() : announcements_.WaitStatus(folder);
}

bool Supervision::IsJobEnded() const {
  return ending_ || program_.asked_to_end() || WIFSIGNALED(program_.WaitStatus().value_or(0));
}

// A child that has not called CUDA yet may still do so, so with a timeout all count. Without one, those in the trace
// get a moment: a helper such as Open MPI's orted ends only once it sees that the program has.
bool Supervision::WaitsForChildren() {
  const uint64_t timeout_ns = options_.children_timeout_ns.value_or(kSilentWaitNs);
  if (timeout_ns == 0 || IsJobEnded()) return false;
  std::vector<pid_t> alive;
  if (options_.children_timeout_ns) {
    alive = children_.Alive();
    if (alive.empty()) alive = children_.Alive();  // the last one may have forked and left during the first look
  }
  if (alive.empty() && !AnyRunning()) return false;
  const uint64_t now = protocol::ClockNs();
  const auto text = [&] {
    const std::string who = alive.empty() ? "a process" : Format("process {} ({})", alive[0], ProcessName(alive[0]));
    return Format("waiting up to {} for {}, which outlives the program (--wait-for-children)", Duration(timeout_ns),
                  who);
  };
  if (!waiting_since_ns_) {
    waiting_since_ns_ = now;
    program_.Linger();
    DebugLog(text());
  }
  const uint64_t waited_ns = now - *waiting_since_ns_;
  if (waited_ns >= timeout_ns) return false;
  if (waited_ns > kSilentWaitNs && !std::exchange(wait_announced_, true)) Notify(text());
  return true;
}

// Those in the trace speak for themselves. A daemon that has nothing to do with CUDA must not fail a job.
void Supervision::AddLingerers(std::vector<Caveat>& caveats) {
  if (!options_.children_timeout_ns || IsJobEnded()) return;
  for (const pid_t pid : children_.Alive()) {
    if (children_.IsKnown(pid)) continue;
    const std::string who = Format("process {} ({})", pid, ProcessName(pid));
    if (HasLoadedCuda(pid)) {
      caveats.push_back({Caveat::Type::kStillRunning, who});
    } else {
      Notify(Format("{} is still running; it has not loaded CUDA, and is not followed any further", who));
    }
  }
}

void Supervision::Discover(bool last) {
  for (const fs::path& folder : ProcessFolders(trace_)) {
    if (own_.contains(folder) || others_.contains(folder)) continue;
    const pb::Process identity = ReadIdentity(folder);
    if (!identity.has_pid()) {
      // It has only just begun, or had no room to say who it is. If that was the program, its losses must show.
      const std::string programs = Format("{}-{}-", protocol::HostName(), program_.pid());
      if (!last || !(others_.empty() || folder.filename().string().starts_with(programs))) continue;
    } else if (identity.launcher() != launcher_ && !(identity.launcher().empty() && IsOnlyLauncher())) {
      DebugLog(Format("leaving {} to its own launcher", folder.string()));
      others_.insert(folder);
      continue;
    }
    follower_.Add(std::make_unique<FollowedProcess>(folder, identity, following_, own_.size()));
    own_[folder] = identity;
    children_.NoteKnown(static_cast<pid_t>(identity.pid()));
  }
  children_.Watch();  // after the above, because a process announces itself before it says who it is
}

// A server may linger after a fault, and its container may be gone by the time that it ends.
void Supervision::ReportFirstFault(FollowedProcess& process) {
  if (!process.HasFaulted() || std::exchange(fault_reported_, true)) return;
  Merger alone;
  alone.Add(process.Snapshot());
  const Report report = AssembleReport({trace_}, std::move(alone));
  symbols_.Save(trace_);
  if (options_.on_first_fault) options_.on_first_fault(report, trace_);
}

void Supervision::EndIfStuck(FollowedProcess& process) {
  if (options_.hang_timeout_ns == 0 || ending_) return;
  const uint64_t stuck_ns = process.StuckFor();
  if (stuck_ns < options_.hang_timeout_ns) return;
  process.NoteHangTimeout(options_.hang_timeout_ns);
  End(Format("process {} has waited {} for a GPU that makes no progress", process.pid(), Duration(stuck_ns)));
}

// Ranks that wait for each other on the host, as in MPI or Gloo, are in no CUDA call.
void Supervision::EndIfSilent() {
  const auto silent = [&](const auto& rank) {
    return rank.second != nullptr && rank.second->SilentFor() >= options_.hang_timeout_ns;
  };
  if (options_.hang_timeout_ns == 0 || ending_ || ranks_.empty() || !std::ranges::all_of(ranks_, silent)) return;
  for (const auto& [folder, process] : ranks_) process->NoteHangTimeout(options_.hang_timeout_ns, /*silent=*/true);
  End(Format("no rank has given its GPU work for {}", Duration(options_.hang_timeout_ns)));
}

void Supervision::End(const std::string& reason) {
  Notify(reason + "; ending the program");
  ending_ = true;
  kill_at_ = protocol::ClockNs() + kTimeToTerminateNs;
  SignalAll(SIGTERM);
}

void Supervision::SignalAll(int number) {
  DebugLog(Format("sending signal {} to the program and its traced children", number));
  program_.Signal(number);
  for (const auto& [folder, identity] : own_) {
    const auto pid = static_cast<pid_t>(identity.pid());
    if (pid != program_.pid() && IsRunning(folder, identity)) kill(pid, number);
  }
}

bool Supervision::AnyRunning() const {
  return std::ranges::any_of(
      own_, [this](const auto& item) { return IsAlive(item.first).value_or(IsRunning(item.first, item.second)); });
}

void Supervision::Notify(const std::string& text) const {
  if (options_.on_notice) options_.on_notice(text);
}

}  // namespace culprit
