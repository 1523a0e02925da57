// A subcommand's arguments, parsed by CLI11 according to its Usage.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer/command/command.h"

namespace culprit {

// Hands the options their values and returns the operands; nothing if help was asked for. Throws Problem.
std::optional<std::vector<std::string>> ParseArguments(const Usage& usage, const std::vector<std::string>& arguments);

}  // namespace culprit
