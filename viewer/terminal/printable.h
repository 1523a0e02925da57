// Names, paths and source lines come from the traced program, and may hold any bytes.
#pragma once

#include <string>
#include <string_view>

namespace culprit {

// Valid UTF-8 on one line. Control characters, reordering marks and invalid bytes appear as \x1b or \u202e.
std::string Printable(std::string_view text);

// The columns that printable text takes on a terminal.
size_t Width(std::string_view text);

// The longest start of printable text that fits, in whole characters.
std::string_view Fitting(std::string_view text, size_t columns);

// The text, or its start and an ellipsis.
std::string Clipped(std::string_view text, size_t columns);

}  // namespace culprit
