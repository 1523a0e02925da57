// culprit.toml: a project's rules.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "collector/checks/options.h"
#include "viewer/gate/fail_on.h"
#include "viewer/gate/suppression.h"

namespace culprit {

inline constexpr const char* kSettingsName = "culprit.toml";

enum class WhenUnused : uint8_t { kReport, kFail, kIgnore };

struct Settings {
  std::filesystem::path file;  // empty if there is none
  std::filesystem::path root;  // empty unless it is set
  std::filesystem::path baseline;
  FailOn fail_on;
  AnalysisOptions analysis;
  std::vector<std::string> required_ranges;  // no-sync ranges that the run must get to
  std::vector<Suppression> suppressions;
  WhenUnused when_unused = WhenUnused::kReport;
};

// Paths in the text are relative to the file's folder. Throws Problem, which names the line.
Settings ParseSettings(std::string_view text, const std::filesystem::path& file);

}  // namespace culprit
