#include "viewer/format/output.h"

#include <algorithm>

#include "collector/ingest/files.h"
#include "collector/report/text.h"
#include "viewer/input/spelling.h"

namespace culprit {
namespace {

// A comma may be part of a file's name, as in the workspace of a Jenkins matrix job, unless a format follows it.
std::vector<std::string> SplitOutputs(std::string_view list) {
  const std::vector<std::string> names = FormatNames();
  std::vector<std::string> items;
  for (size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    const std::string_view piece = list.substr(start, end - start);
    const bool in_file = !items.empty() && items.back().find('=') != std::string::npos;
    if (in_file && std::ranges::count(names, Normalized(piece.substr(0, piece.find('=')))) == 0) {
      items.back().append(",").append(piece);
    } else {
      items.emplace_back(piece);
    }
  }
  return items;
}

}  // namespace

std::vector<Output> ParseOutputs(std::string_view list) {
  std::vector<std::string_view> names;
  for (const OutputFormat& format : AllFormats()) names.push_back(format.name);
  std::vector<Output> outputs;
  for (const std::string& item : SplitOutputs(list)) {
    const size_t equals = item.find('=');
    if (item.ends_with('=')) throw Problem(Format("'{}' names no file", item));
    outputs.push_back({&AllFormats()[LookUp(item.substr(0, equals), names, "format")],
                       equals == std::string::npos ? "" : item.substr(equals + 1)});
  }
  return outputs;
}

const OutputFormat& FormatOfFile(const fs::path& file) {
  for (const OutputFormat& format : AllFormats()) {
    if (Normalized(file.extension().string()) == format.extension) return format;
  }
  return AllFormats().front();
}

std::vector<std::string> FormatNames() {
  std::vector<std::string> names;
  for (const OutputFormat& format : AllFormats()) names.emplace_back(format.name);
  return names;
}

}  // namespace culprit
