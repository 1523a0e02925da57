#pragma once

#include "collector/evidence/holdings.h"
#include "collector/ingest/definitions.h"
#include "collector/state/state.h"
#include "collector/symbols/sites.h"

namespace culprit {

// All that is known of one process, as of the last record read.
struct ProcessModel {
  const Definitions& definitions;
  const State& state;
  Sites& sites;
  const Holdings& holdings;
};

// Whether work went without a marker by a setting or for a failure, and not only in the rare cases that need that.
inline bool HasSparseMarkers(const ProcessModel& model) {
  return model.definitions.sources.marker_interval() != 1 || model.definitions.sources.has_marker_failure();
}

}  // namespace culprit
