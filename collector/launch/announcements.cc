#include "collector/launch/announcements.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <utility>

#include "collector/debug_log/debug_log.h"
#include "collector/report/text.h"
#include "shim/protocol/announcement.h"
#include "shim/protocol/host.h"

namespace culprit {
namespace {

constexpr int kBacklog = 4096;
constexpr size_t kMostSilent = 64;

// From Linux's asm-generic/socket.h and linux/pidfd.h, whose installed copies may be older than the kernel.
constexpr int kPeerPidfd = 77;  // SO_PEERPIDFD
struct PidfdInfo {
  static constexpr uint64_t kExit = 1 << 3;  // PIDFD_INFO_EXIT
  uint64_t mask = kExit;
  std::array<uint32_t, 13> unused{};
  int32_t exit_code = 0;
};
constexpr auto kGetPidfdInfo = _IOWR(0xFF, 11, PidfdInfo);

// The analysis needs descriptors too.
size_t MostPidfds() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur / 2;
}

}  // namespace

Announcements::Announcements(std::string launcher)
    : launcher_(std::move(launcher)), socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const protocol::LauncherAddress address(launcher_);
  if (socket_ < 0 || bind(socket_, address.get(), address.size) != 0 || listen(socket_, kBacklog) != 0) {
    DebugLog(Format("processes cannot announce themselves: {}", SystemError(errno)));
  }
}

Announcements::~Announcements() {
  if (socket_ >= 0) close(socket_);
  for (const int connection : silent_) close(connection);
  for (const auto& [folder, pidfd] : pidfds_) close(pidfd);
}

std::vector<Announced> Announcements::Receive() {
  std::vector<Announced> received;
  const auto take = [&](int connection) {
    std::string message(size_t{2} * PATH_MAX, '\0');
    const ssize_t size = recv(connection, message.data(), message.size(), 0);
    if (size < 0 && errno == EAGAIN && silent_.size() < kMostSilent) return silent_.push_back(connection);
    message.resize(size > 0 ? static_cast<size_t>(size) : 0);
    if (auto announced = Parse(connection, message)) received.push_back(std::move(*announced));
    close(connection);
  };
  for (const int connection : std::exchange(silent_, {})) take(connection);
  for (int i = 0; i < kBacklog; ++i) {
    const int connection = accept4(socket_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0) break;
    take(connection);
  }
  return received;
}

std::optional<Announced> Announcements::Parse(int connection, const std::string& message) {
  const size_t error_at = launcher_.size() + 1;
  const size_t error_end = message.find('\0', error_at);
  if (!message.starts_with(launcher_ + '\0') || error_end == std::string::npos) return std::nullopt;
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  Announced announced{peer.pid, protocol::ParseNumber<int>(message.substr(error_at)).value_or(EINVAL),
                      message.substr(error_end + 1)};
  int pidfd = -1;
  size = sizeof pidfd;
  if (announced.error == 0 && pidfds_.size() < MostPidfds() &&
      getsockopt(connection, SOL_SOCKET, kPeerPidfd, &pidfd, &size) == 0) {
    Forget(announced.folder);
    pidfds_[announced.folder.filename()] = pidfd;
  }
  return announced;
}

std::optional<bool> Announcements::IsAlive(const fs::path& folder) const {
  const auto found = pidfds_.find(folder.filename());
  if (found == pidfds_.end()) return std::nullopt;
  pollfd ended{found->second, POLLIN, 0};
  return poll(&ended, 1, 0) == 0;
}

std::optional<int> Announcements::WaitStatus(const fs::path& folder) const {
  const auto found = pidfds_.find(folder.filename());
  PidfdInfo info;
  if (found == pidfds_.end() || ioctl(found->second, kGetPidfdInfo, &info) != 0) return std::nullopt;
  return (info.mask & PidfdInfo::kExit) != 0 ? std::optional(info.exit_code) : std::nullopt;
}

void Announcements::Forget(const fs::path& folder) {
  if (const auto entry = pidfds_.extract(folder.filename())) close(entry.mapped());
}

}  // namespace culprit
