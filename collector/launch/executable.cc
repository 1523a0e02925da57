#include "collector/launch/executable.h"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "collector/ingest/files.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"

namespace culprit {
namespace {

constexpr int kMaxInterpreters = 4;  // the kernel's limit on scripts that run scripts

// The file that execvp would run; empty if there is none.
fs::path FindOnPath(const std::string& command) {
  if (command.find('/') != std::string::npos) return command;
  std::string_view folders = protocol::Variable("PATH");
  if (folders.empty()) folders = "/bin:/usr/bin";
  for (size_t start = 0; start <= folders.size();) {
    const size_t end = std::min(folders.find(':', start), folders.size());
    fs::path file = fs::path(folders.substr(start, end - start)) / command;
    std::error_code ignored;
    if (access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file, ignored)) return file;
    start = end + 1;
  }
  return {};
}

// What a script's first line names; empty for any other file.
fs::path ScriptInterpreter(const fs::path& path) {
  std::string line(256, '\0');
  const Descriptor file(path);
  line.resize(file ? file.ReadAt(0, line.data(), line.size()) : 0);
  const size_t start = line.find_first_not_of(" \t", 2);
  if (!line.starts_with("#!") || start == std::string::npos) return {};
  return line.substr(start, line.find_first_of(" \t\n", start) - start);
}

// Whether the loader will run in its secure mode, in which it ignores our preload.
bool GainsPrivileges(const fs::path& path) {
  struct stat file {};
  struct statvfs mount {};
  if (stat(path.c_str(), &file) != 0 || statvfs(path.c_str(), &mount) != 0) return false;
  if ((mount.f_flag & ST_NOSUID) != 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) return false;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) != 0 && (file.st_mode & S_IXGRP) != 0 && file.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

// The loader itself names no interpreter either, and does preload when it is run as a program. It has a soname.
bool HasSoname(const Descriptor& file, const Elf64_Phdr& dynamic) {
  Elf64_Dyn entry{};
  for (size_t at = 0; at < dynamic.p_filesz; at += sizeof entry) {
    if (file.ReadAt(dynamic.p_offset + at, &entry, sizeof entry) != sizeof entry || entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_SONAME) return true;
  }
  return false;
}

bool IsStatic(const Descriptor& file, const Elf64_Ehdr& header) {
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (file.ReadAt(header.e_phoff + i * sizeof segment, &segment, sizeof segment) != sizeof segment) return false;
    if (segment.p_type == PT_INTERP || (segment.p_type == PT_DYNAMIC && HasSoname(file, segment))) return false;
  }
  return header.e_phnum != 0;
}

std::string Obstacle(const fs::path& path) {
  if (GainsPrivileges(path)) {
    return "it gains privileges (setuid, setgid or file capabilities), so the loader ignores LD_PRELOAD; run a plain "
           "copy of it, or start culprit with those privileges";
  }
  const Descriptor file(path);
  Elf64_Ehdr header{};
  if (!file || file.ReadAt(0, &header, sizeof header) < sizeof(Elf32_Ehdr)) return {};
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  if (header.e_ident[EI_CLASS] == ELFCLASS32) return "it is a 32-bit program; build it for x86-64";
  if (IsStatic(file, header)) {
    return "it is fully static, so nothing can be preloaded into it; link it without -static (a static CUDA runtime "
           "is fine)";
  }
  return {};
}

}  // namespace

std::string WhyUntraceable(const std::string& command) {
  fs::path program = FindOnPath(command);
  for (int depth = 0; depth < kMaxInterpreters; ++depth) {
    if (fs::path interpreter = ScriptInterpreter(program); !interpreter.empty()) program = std::move(interpreter);
  }
  const std::string obstacle = Obstacle(program);
  return obstacle.empty() ? "" : Format("{} cannot be traced: {}", program.string(), obstacle);
}

std::string WhyNotStarted(const std::string& command, int error) {
  const fs::path program = FindOnPath(command);
  std::error_code ignored;
  std::string reason = SystemError(error);
  if (fs::is_directory(program, ignored)) {
    reason = "it is a folder";
  } else if (error == ENOENT && fs::exists(program, ignored)) {
    const fs::path interpreter = ScriptInterpreter(program);
    reason = interpreter.empty() ? "the loader that it names is missing"
                                 : Format("its interpreter {} is missing", interpreter.string());
  } else if (error == ENOENT && program.empty()) {
    reason =
        fs::is_regular_file(command, ignored) ? Format("it is not on PATH; write ./{}", command) : "it is not on PATH";
  }
  return Format("cannot run {}: {}", command, reason);
}

}  // namespace culprit
