#include "viewer/wording/fault_advice.h"

#include <algorithm>

#include "collector/evidence/fault.h"
#include "collector/names/numba.h"
#include "collector/names/signature.h"
#include "collector/names/warp.h"
#include "collector/report/bad_access.h"
#include "viewer/wording/access_words.h"

namespace culprit {
namespace {

std::string Sanitizer(const fact::Fault& facts, const std::string& kernel) {
  std::string name = LastName(kernel);
  if (!std::ranges::all_of(name, InWord)) name.clear();
  // Inside a pool's segment, the sanitizer would take every overrun for valid.
  return Format("{}compute-sanitizer {}{}{} finds the access",
                facts.pytorch() ? "PYTORCH_NO_CUDA_MEMORY_CACHING=1 " : "",
                name.empty() ? "" : "--kernel-name kns=" + name + " ",
                facts.has_program() ? facts.program() : "PROGRAM", facts.program_has_arguments() ? " ..." : "");
}

// Where the error itself says what to look for.
std::string_view CodeAdvice(uint32_t code, const fact::BadAccess& access) {
  if (access.has_edge() && access.edge() >= fact::BadAccess::AMONG) return "";  // the error misleads
  switch (code) {
    case protocol::kAssert:
      return "the kernel's inputs broke its assertion, most often an index out of range: check what this line passes";
    case protocol::kLaunchTimeout:
      return "a GPU that drives a display ends kernels after a few seconds: split the work, or use another GPU";
    case protocol::kHardwareStackError:
      return kStackAdvice;
    case protocol::kIllegalInstruction:
      if (access.cause() == fact::BadAccess::OUTSIDE_SHARED)
        return "look for a shared index that is below zero or far too large, or a launch that lacks its clusters";
      return "look for a bad operand: a tensor map or its coordinates, a barrier's thread count, a shared address "
             "below zero, or another block's shared memory in a launch without clusters";
    case protocol::kInvalidAddressSpace:
      return "look for an index far outside its buffer, or a pointer to shared or local memory that is used as a "
             "global one, as by __ldg or a later kernel";
    case protocol::kInvalidPc:
      return "look for a function pointer or a virtual object that was made on the host, never set, or overwritten";
    case protocol::kTensorMemoryLeak:
      return "deallocate the tensor memory on every path out of the kernel";
    case protocol::kContained:
      return "check the indices into peer memory first, then the Xid lines in dmesg";
    case protocol::kMpsClientTerminated:
      return "see the MPS server's log for who ended the client, and start the process again";
    case protocol::kExternalDevice:
      return "look at the device whose semaphore or event the stream waited for";
    default:
      return "";
  }
}

// For those who choose no grid, and pass no pointers.
struct LayerAdvice {
  std::string_view trap;
  std::string_view null;
  std::string_view host;
  std::string_view released;
  std::string_view outside;

  [[nodiscard]] std::string_view For(const fact::BadAccess& access) const {
    if (access.cause() == fact::BadAccess::TRAP) return trap;
    if (access.cause() != fact::BadAccess::UNMAPPED || !access.has_place()) return "";
    if (IsThroughNull(access)) return null;
    if (access.place() == fact::BadAccess::HOST) return host;
    if (access.place() == fact::BadAccess::RELEASED) return released;
    return IsWrapped(access.place()) ? "" : outside;
  }
};

constexpr std::string_view kUnmappedPointer =
    "look for a pointer whose data no clause maps, also inside a struct; then for an index far outside its array";
constexpr LayerAdvice kDirectiveAdvice = {
    .trap = "the region stopped itself: look for abort() or Fortran's STOP",
    .null = kUnmappedPointer,
    .host = kUnmappedPointer,
    .released =
        "keep the data on the GPU until the region has ended; if it is, check the loop's bounds and the indices",
    .outside = "check the loop's bounds and the indices against the array sections that are mapped"};
constexpr LayerAdvice kKokkosAdvice = {
    .null = "look for a View that was never allocated, or a pointer that was never set",
    .host =
        "look for a host View or pointer in the loop, or for a class's member, which KOKKOS_LAMBDA reads through this",
    .outside =
        "check the range and the indices against the View's extents; Kokkos_ENABLE_DEBUG_BOUNDS_CHECK names the View"};
constexpr LayerAdvice kWarpAdvice = {
    .null = "look for an array that is None or empty, also inside a struct",
    .outside =
        "check the launch's dim and the indices against the arrays' shapes; wp.config.mode = \"debug\" checks each "
        "index"};

std::string_view AdviceOfLayer(const fact::BadAccess& access, const Finding& finding) {
  if (finding.facts.directive()) return kDirectiveAdvice.For(access);
  if (finding.facts.has_kokkos()) return kKokkosAdvice.For(access);
  return warp::IsItsName(finding.kernel) ? kWarpAdvice.For(access) : "";
}

// Empty if the user has none.
std::string_view WayToLines(const fact::Fault& facts, const std::string& kernel, std::string_view by_flag) {
  if (numba::IsItsName(kernel)) return "give cuda.jit lineinfo=True";
  if (warp::IsItsName(kernel)) return "set wp.config.lineinfo = True ahead of the kernels";
  if (facts.suspects().of_triton()) return "unset TRITON_DISABLE_LINE_INFO";
  return facts.prebuilt() || facts.generated() ? "" : by_flag;
}

std::string FaultAdvice(const fact::Fault& facts, const Finding& finding) {
  const uint32_t code = facts.code();
  if (BlamesHardware(code))
    return "this is the GPU's fault, not the code's: see nvidia-smi -q -d ECC and the Xid lines in dmesg, and use "
           "another card";
  if (facts.has_missing_bytes()) return std::string(kArgumentsAdvice);
  if (facts.has_neighbour())
    return "check what this line passes; if that is right, your kernel may have overwritten it, and " +
           Sanitizer(facts, facts.neighbour().kernel());
  if (const std::string_view advice = CodeAdvice(code, facts.access()); !advice.empty()) return std::string(advice);
  if (const std::string_view advice = AdviceOfLayer(facts.access(), finding); !advice.empty())
    return std::string(advice);
  if (std::string advice = AccessAdvice(facts.access()); !advice.empty()) return advice;
  const bool stray_pointer = facts.access().has_pointer() && !facts.access().has_memory();
  return (code == protocol::kMisalignedAddress ? Format("{}; ", kAlignmentAdvice)
          : stray_pointer                      ? "check how that pointer was computed; "
                                               : "check the indices against the buffers' sizes; ") +
         Sanitizer(facts, finding.kernel);
}

constexpr std::string_view kClusterAdvice =
    "the device line is only where the kernel stood by then: check its earlier accesses to other blocks' shared memory";

}  // namespace

std::string NextStep(const fact::Fault& facts, const Finding& finding) {
  if (facts.dumped_in_cluster()) return std::string(kClusterAdvice);
  if (facts.used_released_memory()) return std::string(kLifetimeAdvice);
  const bool one = facts.suspects().count() <= 1 || facts.first_leads();
  const bool has_line = finding.device_site && finding.device_site->site.line != 0;
  if (one || has_line || BlamesHardware(facts.code()) || ComesFromOutside(facts.code())) {
    // A dump would only show the compiler's abort(), and -lineinfo is nvcc's.
    if (finding.facts.directive()) return FaultAdvice(facts, finding);
    if (Trapped(facts) && !facts.dumped()) return AccessAdvice(facts.access()) + "; --gpu-dump gives the device line";
    const std::string_view way = WayToLines(facts, finding.kernel, "build with -lineinfo");
    if (!finding.device_site || has_line || facts.lines_dropped() || way.empty()) return FaultAdvice(facts, finding);
    // Under -G the compiler's own functions are not inlined, and have no lines.
    return Format("{}; {}{} to see the device line", FaultAdvice(facts, finding), way,
                  finding.device_site->site.function.starts_with("__") ? " and without -G" : "");
  }
  if (facts.unmarked_graph()) return "run again with --graph-markers to learn which node it was";
  if (facts.sparse_markers()) return "run again without --light or --no-markers, for fewer suspects";
  // A dump gives a kernel and a shape, but not who launched it, and turns a failed assertion into another error.
  const bool dump_helps =
      !facts.dumped() && facts.suspects_differ() && !facts.gpu_launches() && facts.code() != protocol::kAssert;
  return dump_helps ? "run again with --gpu-dump to tell the suspects apart" : FaultAdvice(facts, finding);
}

std::string NextStepAfterDump(const fact::Fault& facts, const Finding& finding) {
  if (facts.dumped_in_cluster()) return std::string(kClusterAdvice);
  if (facts.used_released_memory()) return std::string(kLifetimeAdvice);
  if (facts.has_drivers_kernel()) {
    return facts.suspects().count() == 0 ? "run again without --gpu-dump, which then sees the calls and the address"
                                         : "check that its memory is still there when it runs";
  }
  if (!finding.device_site || finding.device_site->site.line == 0) {
    const std::string_view way = WayToLines(facts, finding.kernel, "build the kernel with -lineinfo");
    if (!way.empty()) return Format("{} to see its line", way);
    return facts.prebuilt()
               ? "the kernel is an installed library's: check the pointers and sizes that this line passes"
               : "a library generated the kernel without lines: check the code and the indices that it is given";
  }
  return Trapped(facts) ? AccessAdvice(facts.access()) : "check the indices and pointers at that device line";
}

}  // namespace culprit
