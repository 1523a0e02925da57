// What the driver's own report says of one fault.
#pragma once

#include <cstdint>
#include <optional>

#include "collector/evidence/model.h"
#include "collector/report/report.h"

namespace culprit {

// The reports made in (after, until], as one. Nothing if there are none, or if they are of several GPUs.
std::optional<pb::FaultReport> ReportBetween(const Definitions& definitions, uint64_t after, uint64_t until);

// Whether it has neither an instruction nor a page, and so tells of a trap or of an error in a cluster.
bool HasOnlyCause(const pb::FaultReport& report);

// Its kind, cause and address; not yet where that lies.
fact::BadAccess ReadAccess(const pb::FaultReport& report);

// The GPU takes an access for one of shared or local memory by its address alone, and a buffer's index can lead there.
// This reads such a report as one of a page that is not mapped, whether or not that is likely.
std::optional<fact::BadAccess> AsStrayAccess(const pb::FaultReport& report);

// The instruction's kernel and, if its image has line information, its line.
std::optional<DeviceSite> LocateInstruction(const ProcessModel& model, const pb::FaultReport& report);

}  // namespace culprit
