// Numbers, names and places as text.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

// Culprit cannot do its job; the text names the cause for the user.
struct Problem : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string FormatList(std::string_view format, fmt::format_args arguments);

// As fmt::format, whose implementation is then compiled once.
template <typename... Values>
std::string Format(std::string_view format, const Values&... values) {
  return FormatList(format, fmt::make_format_args(values...));
}

std::string Bytes(uint64_t bytes);                             // "4 MiB"
std::string Duration(uint64_t ns);                             // "20.1 ms"
std::string Count(uint64_t count, std::string_view singular);  // "3 streams"
std::string Times(uint64_t count);                             // "once", "3 times"
std::string Ordinal(uint64_t number);                          // "37th"
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
std::string NumberRanges(std::vector<uint32_t> numbers);  // "0-3, 7"
std::string Trim(std::string_view text);
std::string BaseName(std::string_view path);
std::string Place(const Frame& frame);  // "solver.cu:41", or the best there is
std::string Shape(const Launch& launch);
std::string SystemError(int code);
std::string CudaVersion(int64_t number);  // "13.0" for 13000

// A function's name without its return type, and without template arguments and parameters where they are long.
std::string Abridged(std::string_view function);

// The same, except that a kernel of Kokkos's goes by its loop, "parallel_for<Gather::{lambda#1}>", and one of Warp's by
// its Python function.
std::string ShortName(std::string_view function);

// Without any of the three: "ns::step".
std::string BareName(std::string_view function);

// Without its scope and its tags too: "step".
std::string LastName(std::string_view function);

}  // namespace culprit
