#include "viewer/terminal/progress.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <utility>

#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "viewer/terminal/page.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

void PaintUntilStopped(const std::stop_token& stop, const std::string& activity) {
  constexpr std::string_view kClearLine = "\r\x1b[K";
  std::mutex mutex;
  std::condition_variable_any woken;
  std::unique_lock lock(mutex);
  uint64_t seconds = 0;
  while (!woken.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    const std::string line = Format("culprit: {} s, {}", ++seconds, Printable(activity));
    std::cerr << std::string(kClearLine) + Clipped(line, ScreenOf(STDERR_FILENO).columns - 1);
  }
  if (seconds != 0) std::cerr << kClearLine;
}

}  // namespace

Progress::Progress(std::string activity) {
  if (isatty(STDERR_FILENO) != 0 && protocol::Variable("TERM") != "dumb") {
    painter_ = std::jthread(PaintUntilStopped, std::move(activity));
  }
}

}  // namespace culprit
