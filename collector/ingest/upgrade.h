// Reads what an older format left unsaid.
#pragma once

#include "shim/protocol/trace.pb.h"

namespace culprit {

// Format 1 knew less of some functions, which their names make up for. It changes nothing that a later format wrote.
void UpgradeApi(pb::Api& api);

}  // namespace culprit
