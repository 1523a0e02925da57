#include "collector/launch/crash_guard.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "collector/report/text.h"

namespace culprit {
namespace {

constexpr std::array kFatalSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
constexpr size_t kStackBytes = size_t{128} << 10;
constexpr int kCannotDoItsJob = 125;

const CrashGuard* active = nullptr;

}  // namespace

CrashGuard::CrashGuard(const Program& program, const fs::path& trace)
    : program_(program),
      message_(Format("culprit: the analysis crashed; the program is not affected and is still recorded in {}\n",
                      trace.string())),
      stack_(kStackBytes) {
  active = this;
  const stack_t stack{stack_.data(), 0, stack_.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_handler = OnCrash;
  action.sa_flags = SA_ONSTACK;
  for (const int number : kFatalSignals) sigaction(number, &action, nullptr);
}

CrashGuard::~CrashGuard() {
  for (const int number : kFatalSignals) signal(number, SIG_DFL);
  const stack_t none{nullptr, SS_DISABLE, 0};
  sigaltstack(&none, nullptr);
  active = nullptr;
}

void CrashGuard::OnCrash(int /*number*/) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, active->message_.data(), active->message_.size());
  for (;; poll(nullptr, 0, 100)) {
    if (const auto status = active->program_.WaitStatus()) _exit(*status != 0 ? ShellStatus(*status) : kCannotDoItsJob);
  }
}

}  // namespace culprit
