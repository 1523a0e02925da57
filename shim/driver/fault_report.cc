#include "shim/driver/fault_report.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <string_view>

#include "shim/guards/keep_errno.h"
#include "shim/guards/spare_stack.h"
#include "shim/loader/rebind.h"
#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

// NVOS54_PARAMETERS
struct Control {
  uint32_t client;
  uint32_t object;
  uint32_t command;
  uint32_t flags;
  uint64_t parameters;
  uint32_t size;
  uint32_t status;
};

// NV83DE_SM_ERROR_STATE_REGISTERS
struct SmState {
  uint32_t global_error;
  uint32_t warp_error;
  uint32_t short_pc;
  uint32_t global_mask;
  uint32_t warp_mask;
  uint64_t address;
  uint64_t pc;
  uint32_t cluster_error;
  uint32_t cluster_mask;
};

struct AllSmStates {
  uint32_t channel;
  uint32_t count;
  std::array<SmState, 100> states;
  uint32_t old_mmu_information;
  uint8_t mmu_faulted;
  uint32_t mmu_information;
  uint32_t first;
};

struct MmuFaults {
  struct Entry {
    uint64_t address;
    uint32_t type;
    uint32_t access;
  };
  std::array<Entry, 4> entries;
  uint32_t count;
};

constexpr unsigned long kControlRequest = _IOWR('F', 0x2a, Control);  // NV_ESC_RM_CONTROL
constexpr uint32_t kReadAllSmStates = 0x83de030c;
constexpr uint32_t kReadMmuFaults = 0x83de0328;
constexpr uint32_t kPausedAtBreakpoint = 0x20;  // of global_error; tests/gpu/test_scenes.py plants it

std::atomic<FaultReceiver> fault_receiver = nullptr;

// A warp learns of an MMU fault long after the access, so the PC of such an error may be anybody's.
bool IsPrecise(const SmState& state) {
  constexpr uint32_t kMmuFault = 0x17;
  constexpr uint32_t kMmuRefusal = 0x20;
  const uint32_t error = state.warp_error & 0xffff;
  return error != 0 && error != kMmuFault && error != kMmuRefusal && state.pc != 0;
}

std::optional<DriverFault::Page> AskForPage(int fd, const Control& report) {
  MmuFaults faults{};
  Control ask{report.client, report.object, kReadMmuFaults, 0, reinterpret_cast<uintptr_t>(&faults), sizeof faults, 0};
  if (ioctl(fd, kControlRequest, &ask) != 0 || ask.status != 0 || faults.count == 0) return std::nullopt;
  if (faults.count > faults.entries.size()) return std::nullopt;
  return DriverFault::Page{faults.entries[0].address, faults.entries[0].access};
}

void Listen(int fd, const Control& control) {
  const auto all = std::make_unique<AllSmStates>();
  if (protocol::ReadCarefully(control.parameters, all.get(), sizeof *all) != sizeof *all) return;
  if (all->count > all->states.size() || all->mmu_faulted > 1) return;
  DriverFault fault{uint64_t{control.client} << 32 | control.object};
  for (const SmState& state : std::span(all->states).first(all->count)) {
    if (IsPrecise(state)) fault.instructions.push_back({state.warp_error, state.pc, state.address});
    if (state.global_error == kPausedAtBreakpoint && state.warp_error == 0 && all->mmu_faulted == 0) fault.trap = true;
    if (fault.cluster_error == 0) fault.cluster_error = state.cluster_error;
  }
  if (all->mmu_faulted != 0 && all->first == 0) fault.page = AskForPage(fd, control);
  if (fault.page || fault.trap || fault.cluster_error != 0 || !fault.instructions.empty()) fault_receiver.load()(fault);
}

int TappedIoctl(int fd, unsigned long request, void* argument) {
  const int result = ioctl(fd, request, argument);
  if (result != 0 || static_cast<uint32_t>(request) != kControlRequest) return result;
  // The kernel has just read and written these bytes.
  const Control& control = *static_cast<const Control*>(argument);
  if (control.command != kReadAllSmStates || control.status != 0 || control.size != sizeof(AllSmStates)) return result;
  const KeepErrno keep_errno;
  WithRoomyStack([&] { Listen(fd, control); });
  return result;
}

}  // namespace

bool TapFaultReport(void* driver_library, FaultReceiver on_fault) {
  fault_receiver = on_fault;
  link_map* map = nullptr;
  if (driver_library == nullptr || dlinfo(driver_library, RTLD_DI_LINKMAP, &map) != 0) return false;
  bool tapped = false;
  RebindImports(map->l_ld, [&](std::string_view name) {
    tapped = tapped || name == "ioctl";
    return name == "ioctl" ? reinterpret_cast<void*>(&TappedIoctl) : nullptr;
  });
  return tapped;
}

}  // namespace culprit::shim
