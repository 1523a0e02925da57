// Where a rendered report goes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "viewer/format/format.h"

namespace culprit {

struct Output {
  const OutputFormat* format;
  std::filesystem::path file;  // empty: wherever the command puts it
};

// "sarif", "junit=out/tests.xml", or several of those separated by commas. Throws Problem.
std::vector<Output> ParseOutputs(std::string_view list);

// The format with this file's extension, or else the default.
const OutputFormat& FormatOfFile(const std::filesystem::path& file);

std::vector<std::string> FormatNames();

}  // namespace culprit
