#pragma once

#include "collector/ingest/definitions.h"
#include "collector/state/state.h"
#include "collector/symbols/sites.h"

namespace culprit {

// All that is known of one process, as of the last record read.
struct ProcessModel {
  const Definitions& definitions;
  const State& state;
  Sites& sites;
};

}  // namespace culprit
