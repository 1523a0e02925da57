#include "shim/tracer/announce.h"

#include <unistd.h>

#include "shim/protocol/announcement.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/private_files.h"
#include "shim/transport/folder.h"

namespace culprit::shim {
namespace {

bool Send(const std::string& launcher, const std::string& message) {
  const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return false;
  const protocol::LauncherAddress address(launcher);
  const bool sent =
      connect(fd, address.get(), address.size) == 0 && send(fd, message.data(), message.size(), MSG_NOSIGNAL) >= 0;
  close(fd);
  return sent;
}

}  // namespace

void AnnounceToLauncher(const Settings& settings, const std::string& folder, int error) {
  if (settings.launcher.empty()) return;
  if (Send(settings.launcher, protocol::Announcement(settings.launcher, error, folder)) || error == 0) return;
  // A folder can be made without a descriptor, and from another machine.
  const std::string mark = protocol::UntracedName(protocol::HostName(), static_cast<uint32_t>(getpid()));
  protocol::MakeFolder(settings.run.folder + '/' + mark);
}

void AnnounceExec(const Settings& settings) {
  const std::string stem = Folder::Stem(settings.run.folder);
  int execs = 0;
  while (access((stem + std::to_string(execs)).c_str(), F_OK) == 0) ++execs;
  if (execs == 0) return;
  const std::string mark = stem + std::to_string(execs - 1) + '/' + protocol::kReplacedFile;
  if (const int fd = protocol::CreatePrivateFile(mark); fd >= 0) close(fd);
}

}  // namespace culprit::shim
