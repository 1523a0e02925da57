#pragma once

#include <string_view>

#include "shim/driver/fault_report.h"
#include "shim/record/recording.h"

namespace culprit::shim {

// Writes a pb::FaultReport, and before it the code image, pb::KernelsWithout and pb::UsedVariable that it needs.
void WriteFaultReport(const DriverFault& fault, Recording& recording);

// Writes a pb::DeviceAssert for the driver's line, and its pb::KernelsWithout.
void WriteDeviceAssert(std::string_view line, Recording& recording);

}  // namespace culprit::shim
