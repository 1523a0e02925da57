// Findings that a project has decided to live with.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "viewer/gate/verdict.h"

namespace culprit {

struct Suppression {
  enum Field : uint8_t { kKind, kResource, kApi, kFunction, kFile, kLibrary, kKernel, kTest, kRange };
  static constexpr std::array<std::string_view, 9> kFieldNames = {"kind",    "resource", "api",  "function", "file",
                                                                  "library", "kernel",   "test", "range"};

  // A finding must match every field that has globs, by any one of them.
  std::array<std::vector<std::string>, kFieldNames.size()> globs;
  std::string reason;
  uint32_t line = 0;
};

// Moves the matching findings to `suppressed`, and returns which suppressions matched anything. A finding of several
// tests goes only if all of them are covered; otherwise it loses the covered tests' names.
std::vector<bool> Suppress(const std::vector<Suppression>& suppressions, Verdict& verdict);

// TOML that suppresses the findings that fail the job or, where none can, the errors and warnings.
std::string SuppressionsText(const Verdict& verdict);

}  // namespace culprit
