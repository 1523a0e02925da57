#include "collector/ingest/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "collector/report/text.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/trace_folder.h"

namespace culprit {

Descriptor::Descriptor(const fs::path& path) : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  struct stat status {};
  if (fd_ >= 0 && (fstat(fd_, &status) != 0 || !S_ISREG(status.st_mode))) close(std::exchange(fd_, -1));
  size_ = static_cast<size_t>(status.st_size);
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

size_t Descriptor::ReadAt(size_t offset, void* into, size_t bytes) const {
  size_t total = 0;
  while (total < bytes) {
    const ssize_t got = pread(fd_, static_cast<char*>(into) + total, bytes - total, static_cast<off_t>(offset + total));
    if (got <= 0) break;
    total += static_cast<size_t>(got);
  }
  return total;
}

std::optional<std::string> ReadFile(const fs::path& path, size_t limit) {
  const Descriptor file(path);
  if (!file || file.size() > limit) return std::nullopt;
  std::string contents(file.size(), '\0');
  contents.resize(file.ReadAt(0, contents.data(), contents.size()));
  return contents;
}

bool ReplaceFile(const fs::path& path, std::string_view contents) {
  std::string draft = (path.parent_path() / ".draft-XXXXXX").string();
  const int fd = mkostemp(draft.data(), O_CLOEXEC);
  if (fd < 0) return false;
  const bool written = write(fd, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size());
  if (close(fd) == 0 && written && rename(draft.c_str(), path.c_str()) == 0) return true;
  unlink(draft.c_str());
  return false;
}

std::string Compress(std::string_view data) {
  static thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                         ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(data.size()), '\0');
  const size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(), data.data(), data.size());
  if (ZSTD_isError(size) != 0) throw Problem(Format("cannot compress: {}", ZSTD_getErrorName(size)));
  frame.resize(size);
  return frame;
}

std::optional<std::string> Decompress(std::string_view frame, size_t limit) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > limit) return std::nullopt;  // "unknown" and "error" are huge too
  std::string data(size, '\0');
  if (ZSTD_decompress(data.data(), data.size(), frame.data(), frame.size()) != size) return std::nullopt;
  return data;
}

void CheckTrace(const fs::path& trace) {
  if (access(trace.c_str(), R_OK) != 0) throw Problem(Format("cannot read {}: {}", trace.string(), SystemError(errno)));
  const auto label = protocol::ReadTraceLabel(trace.string());
  if (!label || label->version == 0) {
    throw Problem(Format("{} is not a trace: a trace is a folder with a readable file named {}", trace.string(),
                         protocol::kTraceFile));
  }
  if (label->version > protocol::kFormatVersion) {
    throw Problem(Format("{} has trace format {}, but this culprit reads formats up to {}; use a newer culprit",
                         trace.string(), label->version, protocol::kFormatVersion));
  }
}

std::vector<fs::path> ProcessFolders(const fs::path& trace) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::directory_iterator entry(trace, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code ignored;
    const std::string name = entry->path().filename().string();
    const bool named_so = std::ranges::count(name, '-') >= 3 && name.back() >= '0' && name.back() <= '9';
    if (named_so && fs::is_directory(entry->symlink_status(ignored)) &&
        !fs::exists(entry->path() / protocol::kTraceFile, ignored)) {
      folders.push_back(entry->path());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

}  // namespace culprit
