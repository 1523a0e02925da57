// How a process ended that wrote no last record.
#pragma once

#include <optional>

#include "shim/protocol/trace.pb.h"

namespace culprit {

// Its status as waitpid would give it, for as long as its parent has not collected that.
std::optional<int> ZombieStatus(const pb::Process& process);

// Go's runtime exits by a raw system call, however orderly the end. The process must be alive.
bool IsGoProgram(const pb::Process& process);

}  // namespace culprit
