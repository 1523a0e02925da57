#include "collector/launch/launch.h"

#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "collector/debug_log/debug_log.h"
#include "collector/follow/launched_command.h"
#include "collector/launch/crash_guard.h"
#include "collector/launch/environment.h"
#include "collector/launch/executable.h"
#include "collector/launch/program.h"
#include "collector/launch/supervision.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/run.h"
#include "shim/protocol/trace_folder.h"

namespace culprit {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// The run's folder. Unless it is kept, what was made for it is removed again.
class Claim {
 public:
  explicit Claim(const protocol::Run& run) : run_(run) {
    const bool existed = access(run.folder.c_str(), F_OK) == 0;
    const bool labelled = protocol::ReadTraceLabel(run.folder).has_value();
    folder_ = protocol::ClaimFolder(run);
    if (folder_.empty() || access(folder_.c_str(), W_OK) != 0) {
      throw Problem(
          Format("cannot write the trace to {}: {}; name another place with -o", run.folder, SystemError(errno)));
    }
    made_folder_ = !existed || folder_ != run.folder;
    made_label_ = !labelled || folder_ != run.folder;
  }

  ~Claim() {
    if (!made_label_ || !ProcessFolders(folder_).empty()) return;  // another rank has begun to use it
    protocol::WithdrawRank(folder_, run_);
    unlink((folder_ / protocol::kTraceFile).c_str());
    if (made_folder_) rmdir(folder_.c_str());
  }

  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  void Keep() { made_label_ = false; }
  [[nodiscard]] const fs::path& folder() const { return folder_; }

 private:
  protocol::Run run_;
  fs::path folder_;
  bool made_folder_ = false;
  bool made_label_ = false;
};

std::string NewLauncherId() {
  std::random_device random;
  return Format("{}.{}.{}.{:x}{:x}", protocol::HostName(), getpid(), protocol::ClockNs(CLOCK_REALTIME), random(),
                random());
}

// A batch thread never takes the processor from a running one when it wakes.
void YieldToProgram() {
  const sched_param none{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &none);
}

Report Follow(const LaunchOptions& options, const fs::path& trace, const std::string& launcher, Program& program,
              Announcements& announcements) {
  const CrashGuard guard(program, trace);
  YieldToProgram();
  try {
    return Supervision(options, trace, launcher, program, announcements).Run();
  } catch (const std::exception& error) {
    Report report;
    report.traces = {trace.string()};
    report.caveats = {{Caveat::Type::kAnalysisFailed, "", error.what()}};
    return report;
  }
}

}  // namespace

LaunchResult LaunchProgram(const LaunchOptions& options) {
  if (options.command.empty()) throw Problem("no program to run");
  const auto notify = [&](const std::string& text) {
    if (options.on_notice) options.on_notice(text);
  };
  const fs::path shim = FindShim();
  protocol::Run run =
      protocol::IdentifyRun(options.output.empty() ? protocol::Variable(protocol::kOutputVariable) : options.output);
  Claim claim(run);
  if (claim.folder() != run.folder) {
    notify(Format("{} holds another run, so this trace is {}", run.folder, claim.folder().string()));
    run.folder = claim.folder();
  }
  const std::string obstacle = WhyUntraceable(options.command[0]);
  if (!obstacle.empty()) notify(obstacle);

  const std::string launcher = NewLauncherId();
  Announcements announcements(launcher);
  Program program(options.command, TracingEnvironment(options, shim, run, launcher));
  if (const int error = program.start_error()) {
    notify(WhyNotStarted(options.command[0], error));
    return {error == ENOENT ? kNotFound : kCannotRun, {}, {}};
  }
  claim.Keep();
  StoreCommand(claim.folder(), {options.command});
  DebugLog(Format("started {} as process {}", Join(options.command, " "), program.pid()));

  LaunchResult result{0, claim.folder(), Follow(options, claim.folder(), launcher, program, announcements)};
  if (!obstacle.empty() && !result.report.saw_cuda())
    result.report.caveats.push_back({Caveat::Type::kUntraceable, "", obstacle});
  result.status = ShellStatus(program.Wait());
  result.report.commands = {{options.command, result.status}};
  StoreCommand(claim.folder(), result.report.commands.front());
  result.interrupted = program.WasInterrupted();
  DebugLog(Format("the program ended with status {}", result.status));
  return result;
}

}  // namespace culprit
