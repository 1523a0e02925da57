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
constexpr uint32_t kInCluster = 0xe;  // a way

struct WarpError {
  explicit WarpError(const pb::FaultReport& report)
      : error(report.warp_error() & 0xffff), way(report.warp_error() >> 24 & 0x1f) {}

  [[nodiscard]] bool SharedByThread() const { return way >= 0xc && way <= kInCluster; }
  [[nodiscard]] bool OutsideShared() const { return error == kOutOfRange || error == kBadOperand; }
  [[nodiscard]] bool OutsideStack() const { return error == kOutOfRange && (way == 2 || way == 4); }

  uint32_t error;
  uint32_t way;
};

// The GPU takes an access for one of shared or local memory by its address alone, and a buffer's index can lead there.
std::optional<BadAccess::Edge> WindowOfStrayAccess(const pb::FaultReport& report) {
  const WarpError warp(report);
  const uint64_t address = report.address();
  if (!protocol::MayBeAddress(address) || MayBeLocalVariable(address)) return std::nullopt;
  if (warp.OutsideStack()) return BadAccess::AMONG;
  if (MayBeSharedVariable(address)) return std::nullopt;
  if (warp.error == kNotGlobal) return BadAccess::AMONG_AS_GLOBAL;
  // For st.async the upper half is the shared address of its barrier.
  const bool may_be_pair = warp.way == kInCluster && (address >> 32) % sizeof(uint64_t) == 0;
  const bool shared = warp.error == kNoSuchBlock || (warp.OutsideShared() && warp.SharedByThread());
  return shared && !may_be_pair ? std::optional(BadAccess::AMONG) : std::nullopt;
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
  if (warp.OutsideShared() && shared) access.set_cause(BadAccess::OUTSIDE_SHARED);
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
  if (all && WindowOfStrayAccess(*all)) all->clear_on_host();  // that page is another thread's
  return all;
}

bool HasOnlyCause(const pb::FaultReport& report) {
  return (report.trap() || report.has_cluster_error()) && !report.has_pc() && !report.has_page();
}

fact::BadAccess ReadAccess(const pb::FaultReport& report) {
  BadAccess access;
  if (const auto window = WindowOfStrayAccess(report)) {
    access.set_cause(BadAccess::UNMAPPED);
    access.set_edge(*window);
    access.set_address(report.address() / kPageBytes * kPageBytes);
  } else if (report.has_pc()) {  // a page fault beside a refused instruction is only a consequence of it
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
