#include "shim/protocol/trace_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit::protocol {
namespace {

bool MakeFolders(const std::string& path) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0777);
  }
  return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST;
}

bool WriteNewFile(const std::string& path, const std::string& text) {
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0) return false;
  errno = ENOSPC;
  const bool written = write(fd, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  const int error = errno;
  close(fd);
  if (!written) unlink(path.c_str());
  errno = error;
  return written;
}

// link() publishes a complete file or fails, on network file systems too. Fails with EEXIST if another came first.
bool WriteLabel(const std::string& folder, const std::string& run_id) {
  const std::string path = folder + '/' + kTraceFile;
  const std::string draft = path + '.' + HostName() + '.' + std::to_string(getpid()) + '.' + std::to_string(ClockNs());
  const std::string text = std::string(kTraceFile) + ' ' + std::to_string(kFormatVersion) + "\nrun " + run_id + '\n';
  if (!WriteNewFile(draft, text)) return false;
  const bool linked = link(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  return linked || (error != EEXIST && WriteNewFile(path, text));
}

}  // namespace

std::optional<TraceLabel> ReadTraceLabel(const std::string& folder) {
  const std::string text = ReadSmallFile(folder + '/' + kTraceFile);
  const std::string opening = std::string(kTraceFile) + ' ';
  if (!text.starts_with(opening)) return std::nullopt;
  const auto version = ParseNumber<uint32_t>(std::string_view(text).substr(opening.size()));
  if (!version) return std::nullopt;
  TraceLabel label{*version, {}};
  if (const size_t run = text.find("\nrun "); run != std::string::npos) {
    label.run_id = text.substr(run + 5, text.find('\n', run + 5) - (run + 5));
  }
  return label;
}

std::string ClaimFolder(const Run& run) {
  for (uint32_t attempt = 1;; ++attempt) {
    std::string folder = attempt == 1 ? run.folder : run.folder + '-' + std::to_string(attempt);
    if (!MakeFolders(folder)) return {};
    struct stat status {};
    if (stat((folder + '/' + kTraceFile).c_str(), &status) != 0) {
      // Another user's trace is closed to us, but it is still a reason to step aside and not to fail.
      if (errno == EACCES && access(folder.c_str(), F_OK) == 0) continue;
      if (WriteLabel(folder, run.id)) return folder;
      if (errno != EEXIST) return {};
    }
    if (const auto label = ReadTraceLabel(folder); label && label->run_id == run.id) return folder;
  }
}

}  // namespace culprit::protocol
