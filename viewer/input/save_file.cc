#include "viewer/input/save_file.h"

#include <unistd.h>

#include <cerrno>
#include <fstream>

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

bool WriteAll(const fs::path& file, std::string_view contents, std::ios::openmode mode) {
  std::ofstream out(file, std::ios::binary | mode);
  out << contents;
  out.close();
  return out.good();
}

}  // namespace

void CheckWritable(const fs::path& file) {
  const fs::path folder = fs::absolute(file).parent_path();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) Refuse(file, error.value());
  if (fs::is_directory(file, error)) Refuse(file, EISDIR);
  if (access((fs::exists(file, error) ? file : folder).c_str(), W_OK) != 0) Refuse(file, errno);
}

void SaveFile(const fs::path& file, std::string_view contents) {
  CheckWritable(file);
  if (!IsReplaceable(file)) {
    // /dev/stdout may lead to a log that others are writing too.
    const bool shared = file.string().starts_with("/dev/") || file.string().starts_with("/proc/");
    if (!WriteAll(file, contents, shared ? std::ios::app : std::ios::trunc)) Refuse(file, errno);
    return;
  }
  const fs::path draft = file.parent_path() / Format(".culprit-draft-{}-{}", protocol::HostName(), getpid());
  if (!WriteAll(draft, contents, std::ios::trunc) || rename(draft.c_str(), file.c_str()) != 0) {
    const int error = errno;
    unlink(draft.c_str());
    Refuse(file, error);
  }
}

}  // namespace culprit
