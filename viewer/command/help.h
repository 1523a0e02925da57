// What --help prints.
#pragma once

#include <array>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>

#include "viewer/command/command.h"

namespace culprit {

inline constexpr std::string_view kPurpose = "name the CUDA call behind a crash, a hang, a leak or a hidden wait";

inline constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kExitStatuses = {{
    {"the program's", "from `run`, whenever the program did not exit 0; 128+N for signal N"},
    {"86", "a finding matched --fail-on, or the trace cannot vouch for the run (no CUDA seen, records lost)"},
    {"125", "culprit could not do its job: a bad option, an unreadable trace or settings"},
    {"126, 127", "the program cannot be run, or was not found"},
    {"0", "otherwise"},
}};

std::string Synopsis(const Usage& usage);     // "culprit log [OPTIONS] TRACE"
std::string Signature(const Option& option);  // "-o, --output FILE"

void WriteOverview(std::ostream& out);
void WriteHelp(const Usage& usage, std::ostream& out);

}  // namespace culprit
