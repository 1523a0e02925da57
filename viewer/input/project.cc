#include "viewer/input/project.h"

#include <unistd.h>

#include <cerrno>

#include "collector/ingest/files.h"
#include "collector/report/text.h"

namespace culprit {

std::optional<fs::path> FindAbove(const fs::path& folder, const std::string& name) {
  std::error_code ignored;
  for (fs::path here = folder; !here.empty(); here = here.parent_path()) {
    if (fs::exists(fs::symlink_status(here / name, ignored))) return here / name;
    if (here == here.parent_path()) break;
  }
  return std::nullopt;
}

fs::path ProjectRoot(const fs::path& folder) {
  const std::optional<fs::path> repository = FindAbove(folder, ".git");
  return repository ? repository->parent_path() : folder;
}

std::optional<std::string> ProjectPath(const Frame& frame, const fs::path& root) {
  if (frame.file.empty() || root.empty()) return std::nullopt;
  const fs::path file = fs::path(frame.file).lexically_normal();
  const fs::path relative = file.lexically_relative(root);
  if (root != root.root_path() && !relative.empty() && *relative.begin() != "..") return relative.string();
  if (!frame.own) return std::nullopt;

  // The longest end of the path that is a file of the project.
  const std::string path = '/' + file.relative_path().string();
  for (size_t slash = 0; slash != std::string::npos; slash = path.find('/', slash + 1)) {
    std::error_code ignored;
    std::string end = path.substr(slash + 1);
    if (!end.starts_with("../") && fs::is_regular_file(root / end, ignored)) return end;
  }
  return std::nullopt;
}

std::string ReadProjectFile(const fs::path& file) {
  constexpr size_t kLargest = size_t{64} << 20;
  if (access(file.c_str(), R_OK) != 0) throw Problem(Format("cannot read {}: {}", file.string(), SystemError(errno)));
  std::optional<std::string> text = ReadFile(file, kLargest);
  if (!text) throw Problem(Format("cannot read {}: it is no plain file of at most {}", file.string(), Bytes(kLargest)));
  if (text->find('\0') != std::string::npos) {
    throw Problem(Format("cannot read {}: it is not UTF-8 text; if it is UTF-16, save it as UTF-8", file.string()));
  }
  return std::move(*text);
}

}  // namespace culprit
