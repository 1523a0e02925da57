// What the recorders of all of a process's threads share.
#pragma once

#include <atomic>

#include "shim/progress/markers.h"
#include "shim/progress/streams.h"
#include "shim/record/apis.h"
#include "shim/record/fingerprint_budget.h"
#include "shim/record/getters.h"
#include "shim/record/idle_graphs.h"
#include "shim/record/kernels.h"
#include "shim/record/loaded_code.h"
#include "shim/retention/rotation.h"
#include "shim/settings/settings.h"
#include "shim/stacks/native.h"
#include "shim/stacks/python.h"
#include "shim/transport/lane_pool.h"

namespace culprit::shim {

struct Recording {
  const Settings& settings = GetSettings();
  Folder folder;
  Definitions definitions{folder};
  LanePool lanes{folder, definitions};
  Apis apis{definitions};
  NativeStacks native_stacks{definitions};
  PythonStacks python_stacks{definitions};
  Kernels kernels{definitions};
  LoadedCode loaded_code;
  IdleGraphs idle_graphs;
  Markers markers{definitions};
  Streams streams{definitions, markers};
  RetainedCalls retained;
  LiveBlocks blocks;
  Rotation rotation{settings.max_size, folder, definitions, lanes, retained, blocks};
  FingerprintBudget fingerprints{definitions};
  Getters getters;
  std::atomic<bool> uses_pools = false;  // stream-ordered allocations, whose cudaFree does not wait
  std::atomic<bool> launches_block = false;
};

}  // namespace culprit::shim
