// Triton's functions in Python's source text. They do not nest, so the nearest `def` above a line is that line's.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "collector/report/report.h"
#include "collector/symbols/symbol_store.h"

namespace culprit {

using SourceReader = std::function<std::string(const std::string& file, uint32_t line)>;

struct PythonFunction {
  std::string name;  // empty if none was found
  uint32_t line = 0;
};

PythonFunction PythonFunctionAt(const std::string& file, uint32_t line, const SourceReader& source_line);

// The same line in `file`, if exactly one function there reads like the copy from its `def` down to that line.
std::optional<Frame> FindOriginal(const Frame& copy, const std::string& file, SymbolStore& symbols);

}  // namespace culprit
