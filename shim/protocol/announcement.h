// How a process tells its launcher that it has begun to use CUDA, and whether it could make its folder.
//
// The trace cannot carry that news from a process that may not write to it, as after a change of user. So the process
// connects to an abstract Unix socket, which needs no file, sends one message and hangs up. It never waits.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace culprit::protocol {

// The launcher's id, the errno (0 for success) and the path of the process's folder, with a zero byte between them.
inline std::string Announcement(const std::string& launcher, int error, const std::string& folder) {
  return launcher + '\0' + std::to_string(error) + '\0' + folder;
}

// Anybody can list the socket's name, so it lacks the last part of the launcher's id, which is random.
inline std::string LauncherSocketName(std::string_view launcher) {
  return "culprit-" + std::string(launcher.substr(0, launcher.rfind('.')));
}

struct LauncherAddress {
  explicit LauncherAddress(std::string_view launcher) {
    const size_t copied = LauncherSocketName(launcher).copy(&address.sun_path[1], sizeof address.sun_path - 1);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + copied);
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{AF_UNIX, {}};
  socklen_t size = 0;
};

}  // namespace culprit::protocol
