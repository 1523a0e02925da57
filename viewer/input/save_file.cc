#include "viewer/input/save_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <iostream>

#include "collector/ingest/files.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"

namespace culprit {
namespace {

[[noreturn]] void Refuse(const fs::path& file, int error) {
  throw Problem(Format("cannot write {}: {}", file.string(), SystemError(error)));
}

// A device, a pipe or a link is written through, because renaming a file over it would destroy it.
bool IsReplaceable(const fs::path& file) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(file, ignored);
  const bool folder_is_open = access(fs::absolute(file).parent_path().c_str(), W_OK) == 0;
  return !fs::exists(status) || (fs::is_regular_file(status) && folder_is_open);
}

fs::path DraftBeside(const fs::path& file) {
  return file.parent_path() / Format(".culprit-draft-{}-{}", protocol::HostName(), getpid());
}

// Returns an errno. Permissions do not tell, least of all to root: the disk may be full, or take no files at all.
int TryWriting(const fs::path& file) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (status.type() == fs::file_type::none) return error.value();  // such as a name that is too long
  if (fs::is_directory(status)) return EISDIR;
  if (fs::exists(status)) {
    if (access(file.c_str(), W_OK) != 0) return errno;
    if (!IsReplaceable(file)) return 0;  // opening a pipe or a device has effects
  } else if (fs::is_symlink(file, error)) {
    return TryWriting(file.parent_path() / fs::read_symlink(file, error));
  }
  const fs::path draft = DraftBeside(file);
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (fd < 0) return errno;
  const int failure = write(fd, "\n", 1) == 1 ? 0 : errno;
  close(fd);
  unlink(draft.c_str());
  return failure;
}

bool WriteAll(const fs::path& file, std::string_view contents, std::ios::openmode mode) {
  std::ofstream out(file, std::ios::binary | mode);
  out << contents;
  out.close();
  return out.good();
}

}  // namespace

void CheckWritable(const fs::path& file) {
  if (file == kStandardOutput) return;
  std::error_code error;
  fs::create_directories(fs::absolute(file).parent_path(), error);
  if (error) Refuse(file, error.value());
  if (const int failure = TryWriting(file)) Refuse(file, failure);
}

void SaveFile(const fs::path& file, std::string_view contents) {
  if (file == kStandardOutput) {
    if (!(std::cout << contents).flush()) Refuse("to standard output", errno);
    return;
  }
  CheckWritable(file);
  if (!IsReplaceable(file)) {
    // /dev/stdout may lead to a log that others are writing too.
    const bool shared = file.string().starts_with("/dev/") || file.string().starts_with("/proc/");
    if (!WriteAll(file, contents, shared ? std::ios::app : std::ios::trunc)) Refuse(file, errno);
    return;
  }
  const fs::path draft = DraftBeside(file);
  if (!WriteAll(draft, contents, std::ios::trunc) || rename(draft.c_str(), file.c_str()) != 0) {
    const int error = errno;
    unlink(draft.c_str());
    Refuse(file, error);
  }
}

}  // namespace culprit
