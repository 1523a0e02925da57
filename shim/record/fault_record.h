#pragma once

#include "shim/driver/fault_report.h"
#include "shim/record/recording.h"

namespace culprit::shim {

// Writes a pb::FaultReport, and before it the code image that it needs.
void WriteFaultReport(const DriverFault& fault, Recording& recording);

}  // namespace culprit::shim
