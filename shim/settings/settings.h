// The shim's settings, and the variables through which it reaches the driver and the program's children.
#pragma once

#include <cstdint>
#include <string>

#include "shim/protocol/run.h"
#include "shim/protocol/wire.h"

namespace culprit::shim {

struct Settings {
  protocol::Run run;
  std::string launcher;
  std::string cupti;
  std::string own_path;
  uint32_t marker_interval = 1;
  uint32_t graph_marker_interval = 0;
  bool progress_words = true;
  bool fault_report = true;
  bool tensors = true;
  bool gpu_dump = false;
  bool all_calls = false;
  bool gpu_times = false;
  uint64_t max_size = 0;

  [[nodiscard]] uint32_t MarkerInterval(wire::StreamKind kind) const {
    return kind == wire::StreamKind::kCapture ? graph_marker_interval : marker_interval;
  }
};

// Read once, as early as possible: the program may change its folder or its environment later.
const Settings& GetSettings();

// The library that the driver is told to load in our place, if another tool has asked for that; otherwise empty.
std::string OtherInjection();

}  // namespace culprit::shim
