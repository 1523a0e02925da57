#define FMT_HEADER_ONLY
#include "collector/debug_log/debug_log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cctype>
#include <cstdio>
#include <memory>

namespace culprit {
namespace {

std::unique_ptr<spdlog::logger>& Logger() {
  static std::unique_ptr<spdlog::logger> logger;
  return logger;
}

}  // namespace

bool StartDebugLog(const std::string& file) {
  // spdlog's own file sink would leave its descriptor open in the traced program.
  FILE* const stream = file == "-" ? stderr : std::fopen(file.c_str(), "ae");
  if (stream == nullptr) return false;
  using Sink = spdlog::sinks::stdout_sink_base<spdlog::details::console_mutex>;
  Logger() = std::make_unique<spdlog::logger>("culprit", std::make_shared<Sink>(stream));
  Logger()->set_pattern("%n[%P] %H:%M:%S.%e %v");
  return true;
}

void DebugLog(std::string_view text) {
  if (Logger() == nullptr) return;
  std::string line;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    line += std::iscntrl(byte) != 0 ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  Logger()->log(spdlog::level::info, spdlog::string_view_t(line));
}

}  // namespace culprit
