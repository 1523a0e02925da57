#include "collector/evidence/driver_report.h"

#include "collector/dump/cubin.h"
#include "collector/evidence/nearness.h"
#include "collector/evidence/windows.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

using fact::BadAccess;

// NV_PFAULT_ACCESS_TYPE, in dev_fault.h of NVIDIA's open-gpu-kernel-modules.
BadAccess::Kind KindOfPageFault(uint32_t type) {
  switch (type) {
    case 0:
      return BadAccess::READ;
    case 1:
      return BadAccess::WRITE;
    case 2:
    case 4:
      return BadAccess::ATOMIC;
    default:
      return BadAccess::UNKNOWN;
  }
}

// NVIDIA publishes no values for the warp's error register. These were read on an H100 and an H200 from planted faults,
// and tests/gpu/test_scenes.py plants them again. Any other value leaves the words to the error code.
constexpr uint32_t kBadOperand = 0x0b;  // such as a shared address whose top byte names no possible block
constexpr uint32_t kOutOfRange = 0x0e;
constexpr uint32_t kMisaligned = 0x0f;
constexpr uint32_t kNotGlobal = 0x10;
constexpr uint32_t kBadArrival = 0x21;
constexpr uint32_t kNoSuchBlock = 0x22;

struct WarpError {
  explicit WarpError(const pb::FaultReport& report)
      : error(report.warp_error() & 0xffff), way(report.warp_error() >> 24 & 0x1f) {}

  [[nodiscard]] bool SharedByThread() const { return way >= 0xc && way <= 0xe; }
  [[nodiscard]] bool OutsideStack() const { return error == kOutOfRange && (way == 2 || way == 4); }
  [[nodiscard]] bool OutsideOwnShared() const { return error == kOutOfRange && SharedByThread(); }
  [[nodiscard]] bool InNoBlock() const {
    return (error == kBadOperand || error == kNoSuchBlock) && (way == 0 || SharedByThread());
  }

  uint32_t error;
  uint32_t way;
};

// Whether the address is likelier to come from a pointer to a shared or local variable than from a buffer's.
bool FitsVariable(const pb::FaultReport& report) {
  const WarpError warp(report);
  const uint64_t address = report.address();
  if (warp.OutsideStack()) return MayBeLocalVariable(address);
  if (warp.InNoBlock()) return MayBeOfCluster(address) && MayBeSharedVariable(address);
  // An atomic operation is called a shared one in either window.
  return MayBeLocalVariable(address) || MayBeSharedVariable(address) ||
         (warp.OutsideOwnShared() && MayBeOfCluster(address));
}

void ReadWarpError(const pb::FaultReport& report, BadAccess& access) {
  constexpr uint32_t kSurface = 7;
  const WarpError warp(report);
  const auto [error, way] = warp;
  // The others are as the barrier of a bulk copy, or as its data.
  const bool shared = warp.SharedByThread() || way == 0x12 || way == 0x13 || way == 0x16 || way == 0x17;
  if (way >= 0x14 && way <= 0x17) access.set_bulk(true);
  // These come with no address that would help.
  if (way == kSurface && error == kOutOfRange) return access.set_cause(BadAccess::OUTSIDE_SURFACE);
  if (way == kSurface && error == kMisaligned) return access.set_cause(BadAccess::MISALIGNED_IN_SURFACE);
  if (error == kBadArrival) return access.set_cause(BadAccess::BAD_ARRIVAL);
  if (error == kNoSuchBlock) return access.set_cause(BadAccess::NO_SUCH_BLOCK);
  // An mbarrier's instructions and wgmma, which reach only shared memory.
  if (error == kOutOfRange && way == 0 && report.address() == 0) return access.set_cause(BadAccess::OUTSIDE_SHARED);
  access.set_cause(BadAccess::OTHER);
  if (error == kMisaligned) access.set_cause(shared ? BadAccess::MISALIGNED_IN_SHARED : BadAccess::MISALIGNED);
  if ((error == kOutOfRange || error == kBadOperand) && shared) access.set_cause(BadAccess::OUTSIDE_SHARED);
  if (error == kOutOfRange && way == 3) access.set_cause(BadAccess::STACK_OVERFLOW);
  if (warp.OutsideStack()) access.set_cause(BadAccess::OUTSIDE_STACK);
  if (error == kOutOfRange && way == 1 && report.address() >= protocol::kAddressLimit)
    access.set_cause(BadAccess::WILD);
  if (access.cause() != BadAccess::OTHER) access.set_address(report.address());
}

// Likewise.
BadAccess::Cause CauseOfClusterError(uint32_t status) {
  const uint32_t error = status & 0xff;
  return error == 1 ? BadAccess::BLOCK_NOT_RUNNING : error == 2 ? BadAccess::OUTSIDE_OTHER_BLOCK : BadAccess::OTHER;
}

}  // namespace

std::optional<pb::FaultReport> ReportBetween(const Definitions& definitions, uint64_t after, uint64_t until) {
  std::optional<pb::FaultReport> all;
  for (const pb::FaultReport& report : definitions.fault_reports) {
    if (report.time_ns() <= after || report.time_ns() > until) continue;
    if (all && all->source() != report.source()) return std::nullopt;
    if (!all) {
      all = report;
    } else if (all->has_pc() && report.has_pc()) {
      // Instructions of two kernels have faulted, or of one and of code that is not known.
      if (all->kernel() != report.kernel()) all->clear_kernel();
      if (all->function() != report.function()) all->clear_function();
    } else if (report.has_pc() || !all->has_page()) {
      const uint64_t first = all->time_ns();
      all->MergeFrom(report);
      all->set_time_ns(first);
    }
  }
  if (all && AsStrayAccess(*all)) all->clear_on_host();  // that page is another thread's
  return all;
}

bool HasOnlyCause(const pb::FaultReport& report) {
  return (report.trap() || report.has_cluster_error()) && !report.has_pc() && !report.has_page();
}

std::optional<fact::BadAccess> AsStrayAccess(const pb::FaultReport& report) {
  const WarpError warp(report);
  const bool among = warp.error == kNotGlobal || warp.OutsideStack() || warp.OutsideOwnShared() || warp.InNoBlock();
  if (!among || !protocol::MayBeAddress(report.address())) return std::nullopt;
  BadAccess access;
  access.set_cause(BadAccess::UNMAPPED);
  access.set_edge(warp.error == kNotGlobal ? BadAccess::AMONG_AS_GLOBAL : BadAccess::AMONG);
  access.set_address(report.address() / kPageBytes * kPageBytes);
  return access;
}

fact::BadAccess ReadAccess(const pb::FaultReport& report) {
  if (const auto stray = AsStrayAccess(report); stray && !FitsVariable(report)) return *stray;
  BadAccess access;
  // A page fault beside a refused instruction is only a consequence of it.
  if (report.has_pc()) {
    ReadWarpError(report, access);
  } else if (HasOnlyCause(report)) {
    access.set_cause(report.has_cluster_error() ? CauseOfClusterError(report.cluster_error()) : BadAccess::TRAP);
  } else {
    access.set_cause(BadAccess::UNMAPPED);
    access.set_kind(KindOfPageFault(report.access()));
    access.set_address(report.page());
  }
  return access;
}

std::optional<DeviceSite> LocateInstruction(const ProcessModel& model, const pb::FaultReport& report) {
  if (report.kernel() == 0 && !report.has_function()) return std::nullopt;
  const std::string& name =
      report.has_function() ? report.function() : model.definitions.Kernel(report.kernel()).name();
  const Cubin cubin(Relocated(model.definitions.CodeImage(report.image())));
  const uint64_t start = cubin.StartOf(name);
  const std::optional<Frame> frame =
      start != 0 ? cubin.Locate(start + report.offset(), model.sites.own_patterns()) : std::nullopt;
  return DeviceSite{frame.value_or(Frame{.function = SourceName(name), .offset = report.offset()})};
}

}  // namespace culprit
