#include "shim/protocol/private_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit::protocol {
namespace {

bool IsClosedToOwner(const std::string& path, struct stat& status) {
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU;
}

void AwaitMaker(const std::string& path) {
  constexpr int kTries = 100;
  constexpr useconds_t kPauseUs = 2000;
  constexpr time_t kNewSeconds = 2;
  struct stat status {};
  for (int tries = 0; tries < kTries && IsClosedToOwner(path, status); ++tries) {
    if (status.st_uid != geteuid() || time(nullptr) - status.st_ctime > kNewSeconds) return;
    usleep(kPauseUs);
  }
}

bool WriteNewFile(const std::string& path, const std::string& text) {
  const int fd = CreatePrivateFile(path);
  if (fd < 0) return false;
  errno = ENOSPC;
  const bool written = write(fd, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  const int error = errno;
  close(fd);
  if (!written) unlink(path.c_str());
  errno = error;
  return written;
}

}  // namespace

bool MakeFolder(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) != 0) {
    const int error = errno;
    if (error == EEXIST) AwaitMaker(path);
    errno = error;
    return false;
  }
  if (struct stat status{}; IsClosedToOwner(path, status)) chmod(path.c_str(), (status.st_mode & ~S_IFMT) | S_IRWXU);
  return true;
}

int CreatePrivateFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd >= 0) fchmod(fd, 0600);
  return fd;
}

// link() publishes a complete file or fails, on network file systems too.
bool PublishFile(const std::string& path, const std::string& text) {
  const std::string draft = path + '.' + HostName() + '.' + std::to_string(getpid()) + '.' + std::to_string(ClockNs());
  if (!WriteNewFile(draft, text)) return false;
  const bool linked = link(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  return linked || (error != EEXIST && WriteNewFile(path, text));
}

}  // namespace culprit::protocol
