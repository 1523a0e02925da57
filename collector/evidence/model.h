#pragma once

#include "collector/evidence/holdings.h"
#include "collector/ingest/definitions.h"
#include "collector/state/state.h"
#include "collector/symbols/sites.h"

namespace culprit {

class RacedWork;

// All that is known of one process, as of the last record read.
struct ProcessModel {
  const Definitions& definitions;
  const State& state;
  Sites& sites;
  const Holdings& holdings;
  RacedWork& raced;  // as the check for races has found it
};

// Whether work went without a marker by a setting, for a failure or for want of a channel, and not only in the rare
// cases that need that.
inline bool HasSparseMarkers(const ProcessModel& model) {
  const pb::Sources& sources = model.definitions.sources;
  return sources.marker_interval() != 1 || sources.has_marker_failure() ||
         model.definitions.Reached(pb::LIMIT_CHANNELS) || model.definitions.Reached(pb::LIMIT_TRIGGERS);
}

}  // namespace culprit
