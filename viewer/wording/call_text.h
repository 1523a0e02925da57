// A recorded call in words.
#pragma once

#include <string>

#include "collector/ingest/call.h"
#include "collector/ingest/definitions.h"

namespace culprit {

// What the trace holds of its arguments: "0x7f20 <- 0x55d0, 4 MiB, host to device, stream 2".
std::string ArgumentsText(const Call& call, const std::string& kernel);

// "cudaSuccess", "CUDA_ERROR_OUT_OF_MEMORY"
std::string ResultName(const Call& call);

}  // namespace culprit
