// Follows PYTEST_CURRENT_TEST, the only place that has a test's id with its parameter.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "shim/protocol/host.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

class CurrentTest {
 public:
  // pytest sets the variable on the main thread, so no other may read it. libc never frees or changes a value.
  void Note(Lane& lane) {
    if (follows_) [[unlikely]]
      Follow(lane);
  }

 private:
  void Follow(Lane& lane) {
    const char* const value = std::getenv(kVariable);  // NOLINT(concurrency-mt-unsafe)
    if (value == last_) return;
    last_ = value;
    constexpr size_t kLongestId = 1024;
    const std::string_view text = value != nullptr ? value : "";
    const std::string_view id = text.substr(0, std::min(text.rfind(" ("), kLongestId));  // without its phase
    lane.WriteTimed(wire::Record::kTest, protocol::ClockNs(), id.size(),
                    [&](Encoder& out) { out.Text(wire::Range::kName, id); });
  }

  static constexpr const char* kVariable = "PYTEST_CURRENT_TEST";

  // Other programs are spared the search of their environment.
  static bool IsPytest() {
    return !protocol::Variable(kVariable).empty() || !protocol::Variable("PYTEST_VERSION").empty() ||
           !protocol::Variable("PYTEST_XDIST_WORKER").empty() ||
           protocol::ReadSmallFile("/proc/self/cmdline").find("pytest") != std::string::npos;
  }

  const bool follows_ = syscall(SYS_gettid) == getpid() && IsPytest();
  const char* last_ = nullptr;
};

}  // namespace culprit::shim
