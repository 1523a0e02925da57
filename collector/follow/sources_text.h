// What the shim has recorded of its own set-up, for the debug log.
#pragma once

#include <string>

#include "collector/ingest/definitions.h"

namespace culprit {

// "CUPTI live (/usr/lib/libcupti.so.13); driver 13.0; marker interval 1"
std::string SourcesText(const Definitions& definitions);

}  // namespace culprit
