// Asks NVML, the driver's management library, whether a fault may be the hardware's.
#pragma once

#include <string>
#include <vector>

#include "collector/ingest/notes.pb.h"

namespace culprit {

// Changes nothing on the GPUs. Empty if NVML is missing or does not answer in time.
std::vector<pb::Health> ReadHealth(const std::vector<std::string>& pci_bus_ids);

}  // namespace culprit
