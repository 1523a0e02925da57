// Whether CUPTI's callbacks reach the shim. It may be settled before there is a trace, and a forked child inherits it.
#pragma once

#include <string>

#include "shim/protocol/wire.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

// `detail` is as in pb::Sources.
void SetCuptiStatus(wire::CuptiState state, std::string detail);
bool CuptiIsLive();
bool CuptiSeesAll();  // it is neither late nor older than the driver

void WriteCuptiStatus(Definitions& definitions);

}  // namespace culprit::shim
