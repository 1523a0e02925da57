#include "collector/checks/error_advice.h"

#include <algorithm>

#include "collector/report/wording.h"

namespace culprit {
namespace {

const pb::Device& DeviceOf(const Scene& scene, const pb::Call& fields) {
  const auto& contexts = scene.definitions.contexts;
  if (fields.context() == 0 && !contexts.empty()) return contexts.begin()->second.device();
  return scene.definitions.Context(fields.context()).device();
}

// The limit that a launch broke, and the cure.
bool ExplainLaunch(const pb::Call& fields, const pb::Device& device, Finding& finding) {
  if (fields.shape_size() < 7) return false;
  const auto say = [&](std::string fact, std::string_view cure) {
    finding.evidence.push_back(std::move(fact));
    finding.advice = cure;
    return true;
  };
  for (int i = 0; i < 6; ++i) {
    if (fields.shape(i) != 0) continue;
    return say(Format("{}.{} is 0, and a launch needs at least one {}", i < 3 ? "grid" : "block", "xyz"[i % 3],
                      i < 3 ? "block" : "thread"),
               "skip the launch when there is nothing to do");
  }
  const uint64_t threads = uint64_t{fields.shape(3)} * fields.shape(4) * fields.shape(5);
  constexpr std::string_view kSmallerBlocks = "use smaller blocks and more of them";
  if (device.max_threads() != 0 && threads > device.max_threads()) {
    return say(Format("a block has {} threads, and this GPU allows {}", threads, device.max_threads()), kSmallerBlocks);
  }
  for (int i = 0; i < std::min(device.max_shape_size(), 6); ++i) {
    if (fields.shape(i) <= device.max_shape(i)) continue;
    return say(Format("{}.{} is {}, and this GPU allows {}", i < 3 ? "grid" : "block", "xyz"[i % 3], fields.shape(i),
                      device.max_shape(i)),
               "put the large extent in x, or loop inside the kernel");
  }
  const pb::LaunchLimits& limits = fields.limits();
  if (limits.max_threads() != 0 && threads > limits.max_threads()) {
    if (threads * limits.registers() <= device.registers_per_block()) {
      return say(
          Format("a block has {} threads, and this kernel allows {} (its launch bounds, or its {} registers a thread)",
                 threads, limits.max_threads(), limits.registers()),
          kSmallerBlocks);
    }
    return say(
        Format("{} threads of {} registers need {}, and a block has {}", threads, limits.registers(),
               threads * limits.registers(), device.registers_per_block()),
        Format("use at most {} threads a block, or cap the registers with __launch_bounds__", limits.max_threads()));
  }
  if (limits.has_max_dynamic_shared_bytes() && fields.shape(6) > limits.max_dynamic_shared_bytes()) {
    const bool can_opt_in = uint64_t{fields.shape(6)} + limits.static_shared_bytes() <= device.max_shared_bytes();
    return say(Format("it asks for {} bytes of dynamic shared memory; the kernel allows {}, and this GPU at most {}",
                      fields.shape(6), limits.max_dynamic_shared_bytes(), device.max_shared_bytes()),
               can_opt_in ? "raise cudaFuncAttributeMaxDynamicSharedMemorySize with cudaFuncSetAttribute"
                          : "use less shared memory a block");
  }
  return false;
}

std::string Advice(const Scene& scene, const pb::Call& fields, const pb::Device& device) {
  const pb::Sources& sources = scene.definitions.sources;
  const std::string architecture = std::to_string(device.capability());
  switch (fields.result()) {
    case protocol::kOutOfMemory:
      return "use a smaller batch or buffer, release what is no longer needed, and look for other processes with "
             "nvidia-smi";
    case protocol::kInitializationError:
      return "CUDA cannot be used in a child forked after it had started: use spawn, or start CUDA after the fork";
    case protocol::kStubLibrary:
      return "the toolkit's stub libcuda was loaded in place of the driver: take its stubs folder out of the library "
             "path";
    case protocol::kInsufficientDriver:
      if (sources.driver_version() == 0) {
        return "no NVIDIA driver was found, or it is older than this CUDA runtime: install one, or start the container "
               "with --gpus";
      }
      return Format(
          "the driver supports CUDA up to {}, which is older than this runtime: update it, or build with an older "
          "toolkit",
          CudaVersion(sources.driver_version()));
    case protocol::kDevicesUnavailable:
      return "the GPU is in exclusive mode and another process has it: see nvidia-smi";
    case protocol::kNoDevice:
      return "no GPU is visible: check nvidia-smi, CUDA_VISIBLE_DEVICES and the container's --gpus";
    case protocol::kInvalidDevice:
      return Format(
          "device {} was asked for{}; numbers start at 0 and count only what CUDA_VISIBLE_DEVICES lists",
          static_cast<int>(fields.value()),
          sources.has_device_count() ? Format(", and this process sees {}", Count(sources.device_count(), "GPU")) : "");
    case protocol::kInvalidDeviceFunction:
    case protocol::kNoKernelImage:
      if (device.capability() == 0) return "the binary has no code for this GPU: build it with -arch=native";
      return Format(
          "the binary has no code for this {} (sm_{}): add -gencode arch=compute_{},code=sm_{}, or install a build "
          "that has it",
          device.name(), architecture, architecture, architecture);
    case protocol::kUnsupportedPtx:
      return "the PTX comes from a newer toolkit than the driver knows: update the driver, or build machine code for "
             "this GPU";
    case protocol::kPeerAccessUnsupported:
      return "these two GPUs cannot reach each other: ask cudaDeviceCanAccessPeer first, and copy with cudaMemcpyPeer "
             "otherwise";
    case protocol::kPeerAccessNotEnabled:
      return "call cudaDeviceEnablePeerAccess first, on the accessing device, once for each direction";
    case protocol::kPeerAccessAlreadyEnabled:
    case protocol::kAlreadyRegistered:
      return "harmless in itself, but call cudaGetLastError at once to clear it";
    case protocol::kInvalidHandle:
      return "the stream or event was never created, was destroyed, or belongs to another device";
    case protocol::kLaunchOutOfResources:
      return "the block needs more registers than there are: use fewer threads a block, or __launch_bounds__";
    case protocol::kCooperativeLaunchTooLarge:
      return "all blocks must be resident at once: size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor";
    case protocol::kNotPermitted:
      return "CUDA cannot be called from a stream callback or host function: hand the work to another thread";
    case protocol::kSystemNotReady:
      return "start the fabric manager, in the same version as the driver";
    case protocol::kDriverMismatch:
      return "the kernel module and libcuda are of different versions: reboot, or reinstall the driver";
    case protocol::kUnknown:
      return "usually the driver, not the program: look for Xid lines in dmesg; after a suspend, reload nvidia_uvm";
    default:
      return {};
  }
}

}  // namespace

void ExplainFailure(const Scene& scene, const pb::Call& fields, Finding& finding) {
  const pb::Device& device = DeviceOf(scene, fields);
  if (finding.launch) finding.evidence.push_back(Shape(*finding.launch));
  if (fields.result() == protocol::kOutOfMemory && fields.bytes() != 0) {
    finding.evidence.push_back(Format("it asked for {}{}", Bytes(fields.bytes()),
                                      fields.has_free_device_bytes()
                                          ? Format(", and {} of the GPU's {} were free",
                                                   Bytes(fields.free_device_bytes()), Bytes(device.memory_bytes()))
                                          : ""));
  }
  const bool configuration = fields.result() == protocol::kInvalidValue ||
                             fields.result() == protocol::kInvalidConfiguration ||
                             fields.result() == protocol::kLaunchOutOfResources;
  if (!configuration || !ExplainLaunch(fields, device, finding)) finding.advice = Advice(scene, fields, device);
  for (std::string_view log = fields.driver_log(); !log.empty();) {
    const std::string_view line = log.substr(0, log.find('\n'));
    if (!line.empty()) finding.evidence.push_back(Format("the driver says: {}", line));
    log.remove_prefix(std::min(line.size() + 1, log.size()));
  }
}

std::string_view FaultWords(uint32_t code) {
  switch (code) {
    case protocol::kIllegalAddress:
      return "accessed an illegal address";
    case protocol::kInvalidAddressSpace:
      return "accessed an address in the wrong address space";
    case protocol::kMisalignedAddress:
      return "accessed a misaligned address";
    case protocol::kAssert:
      return "failed an assertion";
    case protocol::kLaunchTimeout:
      return "ran into the display's watchdog";
    case protocol::kHardwareStackError:
      return "overflowed or corrupted its stack";
    case protocol::kIllegalInstruction:
      return "executed an illegal instruction";
    case protocol::kInvalidPc:
      return "jumped to an invalid address";
    default:
      return BlamesHardware(code) ? "met a hardware error" : "faulted";
  }
}

bool BlamesHardware(uint32_t code) {
  return code == protocol::kEccUncorrectable || code == protocol::kNvlinkUncorrectable || code == protocol::kContained;
}

std::string FaultAdvice(const Scene& scene, uint32_t code, const std::string& kernel) {
  if (BlamesHardware(code))
    return "this is the GPU's fault, not the code's: see nvidia-smi -q -d ECC and the Xid lines in dmesg, and use "
           "another card";
  if (code == protocol::kAssert)
    return "the kernel's inputs broke its assertion, most often an index out of range: check what this line passes";
  if (code == protocol::kLaunchTimeout)
    return "a GPU that drives a display ends kernels after a few seconds: split the work, or use another GPU";
  if (code == protocol::kHardwareStackError) return "limit the recursion, or raise cudaLimitStackSize";
  std::string name = BareName(kernel);
  name.erase(0, name.rfind(':') + 1);
  const auto& command = scene.definitions.process.command();
  const std::string sanitizer =
      Format("compute-sanitizer {}{}{} finds the access", name.empty() ? "" : "--kernel-name kns=" + name + " ",
             command.empty() ? "PROGRAM" : command[0], command.size() > 1 ? " ..." : "");
  return (code == protocol::kMisalignedAddress
              ? "an access must be aligned to its own size, so check casts and byte offsets; "
              : "check the indices against the buffers' sizes; ") +
         sanitizer;
}

void ExplainHealth(const pb::Health& health, Finding& finding) {
  constexpr uint64_t kHardwareSlowdown = 0x8 | 0x20 | 0x40 | 0x80;  // NVML's thermal and power-brake reasons
  std::vector<std::string> troubles;
  if (health.lost()) troubles.emplace_back("it has fallen off the bus");
  if (health.uncorrected_ecc_errors() != 0)
    troubles.push_back(Count(health.uncorrected_ecc_errors(), "uncorrected ECC error"));
  if ((health.throttle_reasons() & kHardwareSlowdown) != 0) troubles.emplace_back("it is throttled for heat or power");
  std::vector<std::string> readings;
  if (health.has_uncorrected_ecc_errors() && health.uncorrected_ecc_errors() == 0)
    readings.emplace_back("no uncorrected ECC error");
  if (health.corrected_ecc_errors() != 0)
    readings.push_back(Count(health.corrected_ecc_errors(), "corrected ECC error"));
  if (health.has_celsius()) readings.push_back(Format("{} °C", health.celsius()));
  if (health.total_bytes() != 0)
    readings.push_back(Format("{} of {} in use", Bytes(health.used_bytes()), Bytes(health.total_bytes())));
  if (!troubles.empty()) finding.evidence.push_back("the GPU itself may be at fault: " + Join(troubles, ", "));
  if (!readings.empty()) finding.evidence.push_back("the GPU's health: " + Join(readings, ", "));
}

}  // namespace culprit
