#include "collector/symbols/python_source.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "collector/report/text.h"

namespace culprit {

PythonFunction PythonFunctionAt(const std::string& file, uint32_t line, const SourceReader& source_line) {
  constexpr uint32_t kMostLines = 2000;
  for (uint32_t above = 0; above < std::min(line, kMostLines); ++above) {
    std::istringstream words(source_line(file, line - above));
    std::string keyword;
    std::string name;
    if (words >> keyword >> name && keyword == "def") return {name.substr(0, name.find('(')), line - above};
  }
  return {};
}

std::optional<Frame> FindOriginal(const Frame& copy, const std::string& file, SymbolStore& symbols) {
  const auto text = [&](const std::string& in, uint32_t line) { return Trim(symbols.SourceLine(in, line)); };
  const PythonFunction function = PythonFunctionAt(copy.file, copy.line, text);
  if (function.name.empty()) return std::nullopt;
  const uint32_t below = copy.line - function.line;
  std::vector<uint32_t> starts = symbols.FindLines(file, "def " + function.name + '(');
  for (uint32_t i = 0; i <= below; ++i) {
    const std::string wanted = text(copy.file, function.line + i);
    std::erase_if(starts, [&](uint32_t start) { return text(file, start + i) != wanted; });
  }
  if (starts.size() != 1) return std::nullopt;
  const uint32_t line = starts.front() + below;
  return Frame{function.name, file, line, symbols.SourceLine(file, line), copy.module, copy.offset};
}

}  // namespace culprit
