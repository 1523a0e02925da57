#define FMT_HEADER_ONLY
#include "viewer/terminal/diagnostics.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <memory>

#include "viewer/terminal/page.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

void Log(spdlog::level::level_enum level, const char* pattern, std::string_view message) {
  constexpr size_t kLongest = 2000;
  const auto colour = ScreenOf(STDERR_FILENO).colour ? spdlog::color_mode::always : spdlog::color_mode::never;
  spdlog::logger logger("culprit", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(colour));
  logger.set_pattern(pattern);
  logger.log(level, spdlog::string_view_t(Clipped(Printable(message), kLongest)));
}

}  // namespace

void LogError(std::string_view message) { Log(spdlog::level::err, "%n: %^%l:%$ %v", message); }

void LogNotice(std::string_view message) { Log(spdlog::level::warn, "%^%n:%$ %v", message); }

}  // namespace culprit
