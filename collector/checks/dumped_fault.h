// A device fault that no call reported, because the driver wrote a GPU dump and ended the process instead.
#pragma once

#include "collector/checks/check.h"
#include "collector/dump/gpu_dump.h"

namespace culprit {

// True also if the dump gives no shape.
bool HasDumpedShape(const Work& work, const DumpedFault& dump);

Finding DescribeDumpedFault(const Scene& scene, const DumpedFault& dump, const Outcome& outcome);

}  // namespace culprit
