#include "collector/launch/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "collector/debug_log/debug_log.h"
#include "collector/launch/own_umask.h"
#include "collector/report/text.h"

namespace culprit {
namespace {

// The signal that ended the program may still be on its way to us, or be repeated; it must not cost the report.
constexpr std::chrono::seconds kDeafAfterEnd{1};

sigset_t SupervisedSignals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCHLD, SIGCONT,
                           SIGTSTP, SIGURG, SIGXCPU, SIGVTALRM, SIGPROF, SIGWINCH, SIGIO, SIGPWR}) {
    sigaddset(&set, number);
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) sigaddset(&set, number);
  return set;
}

// With these blocked, a closed pipe or a file size limit makes a write fail and leaves the launcher alive.
sigset_t WithWriteSignals(sigset_t set) {
  sigaddset(&set, SIGPIPE);
  sigaddset(&set, SIGXFSZ);
  return set;
}

// Lets a blocked signal do to the launcher what it would have done.
void RaiseUnblocked(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_kill(pthread_self(), number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

int ShellStatus(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Program::Program(std::vector<std::string> command, std::vector<std::string> environment) {
  Start(command, environment);
  if (start_error_ != 0) return;
  probe_.emplace();
  try {
    supervisor_ = std::thread(&Program::Supervise, this);
  } catch (const std::system_error&) {  // out of threads: the program matters more than its live analysis
    dismissed_ = true;
    Supervise();
  }
}

Program::~Program() {
  if (supervisor_.joinable()) {
    dismissed_ = true;
    pthread_kill(supervisor_.native_handle(), SIGCHLD);
    supervisor_.join();
  }
  probe_.reset();
  const sigset_t supervised = SupervisedSignals();
  for (const timespec now{}; sigtimedwait(&supervised, nullptr, &now) > 0;) {
  }
  const sigset_t mask = WithWriteSignals(given_mask_);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

void Program::Start(std::vector<std::string>& command, std::vector<std::string>& environment) {
  const std::vector<char*> arguments = Pointers(command);
  const std::vector<char*> variables = Pointers(environment);
  std::array<int, 2> failure{};
  if (pipe2(failure.data(), O_CLOEXEC) != 0) throw Problem(Format("cannot make a pipe: {}", SystemError(errno)));
  const sigset_t blocked = WithWriteSignals(SupervisedSignals());
  pthread_sigmask(SIG_BLOCK, &blocked, &given_mask_);
  const auto given_child_action = signal(SIGCHLD, SIG_DFL);  // while it is ignored, exit statuses are thrown away
  pid_ = fork();
  if (pid_ == 0) {
    signal(SIGCHLD, given_child_action);
    pthread_sigmask(SIG_SETMASK, &given_mask_, nullptr);
    umask(KeepOwnersRights());
    execvpe(arguments[0], arguments.data(), variables.data());
    const int error = errno;
    [[maybe_unused]] const ssize_t written = write(failure[1], &error, sizeof error);
    _exit(1);
  }
  const int error = errno;
  close(failure[1]);
  if (read(failure[0], &start_error_, sizeof start_error_) == sizeof start_error_) waitpid(pid_, nullptr, 0);
  close(failure[0]);
  if (pid_ < 0) {
    pthread_sigmask(SIG_SETMASK, &given_mask_, nullptr);
    throw Problem(Format("cannot start a process: {}", SystemError(error)));
  }
}

void Program::Supervise() {
  const sigset_t supervised = SupervisedSignals();
  while (!dismissed_ || !WaitStatus()) {
    siginfo_t signal{};
    // A thread that another tool has injected into us, as compute-sanitizer does, can swallow the SIGCHLD.
    constexpr timespec kPatience{0, 200'000'000};
    const int number = sigtimedwait(&supervised, &signal, &kPatience);
    if (number == SIGCHLD || number < 0) {
      Reap();
    } else {
      Pass(signal);
    }
  }
}

void Program::Reap() {
  const std::lock_guard lock(mutex_);
  const bool inherits_orphans = getpid() == 1;
  int status = 0;
  for (pid_t gone = 0; (gone = waitpid(inherits_orphans ? -1 : pid_, &status, WNOHANG)) > 0;) {
    if (gone != pid_ || WaitStatus()) continue;
    ended_at_ = std::chrono::steady_clock::now();
    wait_status_ = status;
    ended_.notify_all();
  }
}

void Program::Pass(const siginfo_t& signal) {
  const int number = signal.si_signo;
  const bool ends_job = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
  if (number == SIGINT && first_interrupt_ == Interrupt::kNone) {
    first_interrupt_ = WaitStatus() ? Interrupt::kAfterEnd : Interrupt::kWhileRunning;
  }
  const bool first_request = ends_job && !asked_to_end_.exchange(true);
  if (WaitStatus()) {
    if (first_request && lingering_) return;
    if (number == SIGTSTP || std::chrono::steady_clock::now() - ended_at_ > kDeafAfterEnd) RaiseUnblocked(number);
    return;
  }
  // The probe is asked in any case, so that it does not keep the signal for a later question.
  const bool program_has_it = probe_->AlsoReceived(signal) && getpgid(pid_) == getpgrp();
  const bool from_program = signal.si_code <= 0 && signal.si_pid == pid_;
  DebugLog(
      Format("got signal {}, which is {}", number, program_has_it || from_program ? "not passed on" : "passed on"));
  if (!program_has_it && !from_program) Signal(number);
  if (number == SIGTSTP) RaiseUnblocked(number);  // the shell is waiting for us to stop
}

std::optional<int> Program::WaitStatus() const {
  const int status = wait_status_;
  return status == kRunning ? std::nullopt : std::optional(status);
}

bool Program::WasInterrupted() const {
  const int status = wait_status_;
  const bool died_of_it = status != kRunning && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
  return first_interrupt_ == Interrupt::kAfterEnd || (first_interrupt_ == Interrupt::kWhileRunning && died_of_it);
}

int Program::Wait() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return WaitStatus().has_value(); });
  return wait_status_;
}

void Program::WaitFor(std::chrono::nanoseconds time) {
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, time, [&] { return WaitStatus().has_value(); });
}

void Program::Signal(int number) {
  const std::lock_guard lock(mutex_);
  if (!WaitStatus()) kill(pid_, number);
}

}  // namespace culprit
