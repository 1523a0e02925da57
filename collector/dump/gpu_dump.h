// Reads the driver's light GPU core dump.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collector/ingest/files.h"
#include "collector/report/report.h"
#include "collector/symbols/libraries.h"

namespace culprit {

// The instruction that faulted. Whatever the dump does not hold is left empty.
struct DumpedFault {
  static constexpr std::string_view kIllegalAddress = "illegal address";

  std::string kernel;     // mangled; only where the dump proves which kernel it was
  std::string exception;  // in words
  bool trap = false;
  bool in_cluster = false;  // such an error has no instruction, so `where` is only where a warp stood by then
  DeviceSite where;
  std::optional<std::array<uint32_t, 3>> grid_shape;
  std::optional<std::array<uint32_t, 3>> block_shape;
  std::string parameters;     // the launch's argument bytes
  bool gpu_launches = false;  // some code image can launch kernels or graphs itself
};

// Nothing if the file is missing, damaged, or shows no fault.
std::optional<DumpedFault> ReadGpuDump(const fs::path& file, libraries::OwnPatterns own = {});

}  // namespace culprit
