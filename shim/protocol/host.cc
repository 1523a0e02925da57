#include "shim/protocol/host.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

namespace culprit::protocol {
namespace {

// libc allocates these results, because a buffer of PATH_MAX is a quarter of the smallest stack.
std::string TakeOver(char* allocated, const std::string& fallback) {
  std::string text = allocated != nullptr ? allocated : fallback;
  std::free(allocated);
  return text;
}

std::string IdentityOf(uint32_t pid, const ProcessStatus& status) {
  return std::to_string(pid) + '.' + std::to_string(status.start_ticks) + '.' + HostName();
}

}  // namespace

std::string SafeInName(std::string text) {
  const auto unsafe = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '.' && c != '-'; };
  std::replace_if(text.begin(), text.end(), unsafe, '_');
  return text;
}

std::string_view Variable(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return {};
}

std::string HostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return SafeInName(name.data());
}

std::string BootId() { return ReadSmallFile("/proc/sys/kernel/random/boot_id").substr(0, 36); }

std::string WorkingFolder() { return TakeOver(getcwd(nullptr, 0), {}); }

std::string RealPath(const std::string& path) { return TakeOver(realpath(path.c_str(), nullptr), path); }

std::string ReadSmallFile(const std::string& path, size_t most_bytes) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return {};
  std::string text;
  std::array<char, 1024> piece{};
  for (ssize_t got = 0; text.size() < most_bytes && (got = read(fd, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), static_cast<size_t>(got));
  }
  close(fd);
  return text;
}

std::optional<ProcessStatus> ReadProcessStatus(uint32_t pid) {
  const std::string text = ReadSmallFile("/proc/" + std::to_string(pid) + "/stat");
  size_t at = text.rfind(") ");  // the command before it may hold anything
  if (at == std::string::npos || at + 4 >= text.size()) return std::nullopt;
  ProcessStatus status{text[at + 2], ParseNumber<uint32_t>(std::string_view(text).substr(at + 4)).value_or(0), 0};
  constexpr int kStartTimeField = 22;
  for (int field = 2; field < kStartTimeField && at != std::string::npos; ++field) at = text.find(' ', at + 1);
  if (at == std::string::npos) return std::nullopt;
  status.start_ticks = ParseNumber<uint64_t>(std::string_view(text).substr(at + 1)).value_or(0);
  return status;
}

std::string ProcessIdentity() {
  const auto pid = static_cast<uint32_t>(getpid());
  return IdentityOf(pid, ReadProcessStatus(pid).value_or(ProcessStatus{}));
}

bool IsRunningHere(const std::string& identity) {
  const uint32_t pid = ParseNumber<uint32_t>(identity).value_or(0);
  const auto status = ReadProcessStatus(pid);
  return status && status->state != 'Z' && IdentityOf(pid, *status) == identity;
}

}  // namespace culprit::protocol
