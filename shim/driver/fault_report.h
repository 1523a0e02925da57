// Listens while the driver asks its kernel module why the GPU has faulted. NOT DOCUMENTED as a part of CUDA.
//
// It relies on this, seen with driver 580.178 on an H100 and an H200. To turn a fault into an error code, libcuda calls
// ioctl with the control NV83DE_CTRL_CMD_DEBUG_READ_ALL_SM_ERROR_STATES, on a thread of its own or on the one that
// meets the error. The reply has the instruction that each SM refused, and whether the MMU faulted. If so, the control
// NV83DE_CTRL_CMD_DEBUG_READ_MMU_FAULT_INFO on the same handles gives the page and the access. Both only read. Their
// layouts are in NVIDIA's open-gpu-kernel-modules (nvos.h, ctrl83dedebug.h); a reply of any other size is ignored.
// A trap shows only as a bit in its SM's global error register, with no PC; other faults set that bit too. A refused
// access to another block of a cluster has a register of its own, and no PC. A failed assertion is not reported.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace culprit::shim {

struct DriverFault {
  struct Instruction {
    uint32_t error;
    uint64_t pc;
    uint64_t address;
  };
  struct Page {
    uint64_t address;
    uint32_t access;
  };

  uint64_t source = 0;
  std::vector<Instruction> instructions;  // one for each SM that has any
  std::optional<Page> page;
  bool trap = false;
  uint32_t cluster_error = 0;
};

// The receiver runs inside the driver, which holds its locks: it must make no CUDA call.
using FaultReceiver = void (*)(const DriverFault& fault);

// Routes the driver's own calls to ioctl, and nobody else's, through the listener. Returns whether it makes any.
bool TapFaultReport(void* driver_library, FaultReceiver on_fault);

}  // namespace culprit::shim
