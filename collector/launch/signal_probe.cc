#include "collector/launch/signal_probe.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "shim/protocol/host.h"

namespace culprit {
namespace {

constexpr timespec kSenderPatience{0, 30'000'000};  // a job's processes are signalled one after the other
constexpr int kAnswerPatienceMs = 2000;

// Otherwise `pkill culprit` would reach both of us, and so never the program.
void TakeOwnName() {
  constexpr const char* kName = "signal-probe";
  prctl(PR_SET_NAME, kName);
  const size_t bytes = protocol::ReadSmallFile("/proc/self/cmdline").size();
  if (bytes > 0) std::strncpy(program_invocation_name, kName, bytes - 1);
}

[[noreturn]] void Answer(int socket) {
  TakeOwnName();
  siginfo_t asked{};
  while (recv(socket, &asked, sizeof asked, 0) == sizeof asked) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, asked.si_signo);
    siginfo_t seen{};
    bool received = false;
    while (!received && sigtimedwait(&only, &seen, &kSenderPatience) > 0) received = seen.si_pid == asked.si_pid;
    send(socket, &received, sizeof received, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalProbe::SignalProbe() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    Answer(ends[1]);
  }
  if (pid_ > 0) socket_ = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);  // standard error may be closed
  close(ends[0]);
  close(ends[1]);
}

SignalProbe::~SignalProbe() {
  if (socket_ >= 0) close(socket_);
  if (pid_ > 0 && waitpid(pid_, nullptr, WNOHANG) == 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
}

bool SignalProbe::AlsoReceived(const siginfo_t& signal) {
  if (socket_ >= 0) {
    pollfd answer{socket_, POLLIN, 0};
    bool received = false;
    if (send(socket_, &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal &&
        poll(&answer, 1, kAnswerPatienceMs) == 1 && recv(socket_, &received, sizeof received, 0) == sizeof received) {
      return received;
    }
    close(std::exchange(socket_, -1));
  }
  return signal.si_code == SI_KERNEL;  // the terminal's go to the whole group
}

}  // namespace culprit
