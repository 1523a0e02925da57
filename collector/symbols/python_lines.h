#pragma once

#include <cstdint>

#include "shim/protocol/trace.pb.h"

namespace culprit {

// The line of an instruction, by its index in code units, in a code object of CPython 3.`minor`.
uint32_t PythonLine(const pb::PythonCode& code, uint32_t minor, uint32_t instruction);

}  // namespace culprit
