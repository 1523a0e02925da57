// What the shim and the collector both ask of the host: its name, the environment and /proc.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace culprit::protocol {

// The number with which the text starts.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value{};
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

// The text with all that does not belong in a file's name replaced.
std::string SafeInName(std::string text);

// Reads `environ` itself, because shells replace getenv with a function that does not work before their main.
std::string_view Variable(std::string_view name);

std::string HostName();
std::string BootId();
std::string WorkingFolder();                    // empty if it is gone
std::string RealPath(const std::string& path);  // the path itself, if it leads nowhere
std::string ReadSmallFile(const std::string& path, size_t most_bytes = size_t{64} << 10);

struct ProcessStatus {
  char state = 0;
  uint32_t parent = 0;
  uint64_t start_ticks = 0;
};
std::optional<ProcessStatus> ReadProcessStatus(uint32_t pid);

// A text that stands for this process and no other, and whether the one that such a text stands for runs on this host.
std::string ProcessIdentity();
bool IsRunningHere(const std::string& identity);

}  // namespace culprit::protocol
