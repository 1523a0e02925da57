// Where CUDA was started. A child that is forked afterwards cannot use CUDA, and this is the line to blame.
#pragma once

#include <cstdint>

#include "shim/tracer/tracer.h"

namespace culprit::shim {

// With `now`, the driver is starting on this thread; otherwise it has started unseen.
void NoteCudaStart(Tracer& tracer, bool now);

// Adds to a pb::Process who started CUDA, if that was another process.
void WriteCudaStarter(Encoder& out, uint32_t own_pid);

}  // namespace culprit::shim
