// Whether a piece of work is the one that a GPU dump shows running.
#pragma once

#include <vector>

#include "collector/dump/gpu_dump.h"
#include "collector/evidence/suspects.h"

namespace culprit {

// The driver runs some of a graph's copies and memsets as kernels of its own, such as memcpy128 and memset32.
bool DumpShowsTransfer(const ProcessModel& model, const DumpedFault& dump, const std::vector<Suspect>& suspects);

bool HasDumpedShape(const Work& work, const DumpedFault& dump);

// A kernel with __block_size__ is launched with blocks of one thread, and with a grid that counts clusters.
bool MayRunInOtherShape(const Work& work);

// Whether the dumped arguments hold a launch's pointers in their order, or an address within each side of a transfer.
bool HasDumpedPointers(const Work& work, const DumpedFault& dump);

}  // namespace culprit
