// Failed calls: cause and cure for the errors that people meet, with this run's values.
#include <algorithm>

#include "collector/symbols/operations.h"
#include "shim/protocol/errors.h"
#include "viewer/wording/access_words.h"
#include "viewer/wording/draft.h"

namespace culprit {
namespace {

// The limit that a launch broke, and the cure.
bool ExplainLaunch(const pb::Call& fields, const pb::Device& device, Draft& draft) {
  if (fields.shape_size() < 7) return false;
  const auto say = [&](const std::string& fact, std::string_view cure) {
    draft.Evidence("{}", fact);
    draft.Advise(cure);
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
  // The driver lets a buffer that is too short pass.
  if (fields.result() == protocol::kLaunchOutOfResources && fields.packed_bytes() > fields.parameter_bytes()) {
    return say(Format("its arguments were packed into {} bytes, and the kernel takes {}", fields.packed_bytes(),
                      fields.parameter_bytes()),
               Format("{}; padding behind the last one counts too", kArgumentsAdvice));
  }
  return false;
}

std::string FailureAdvice(const fact::Failure& facts) {
  const pb::Call& fields = facts.call();
  const pb::Device& device = facts.device();
  const std::string architecture = std::to_string(device.capability());
  switch (fields.result()) {
    case protocol::kOutOfMemory:
      if (facts.exceeds_gpu())
        return "that is more than the whole GPU has: check how the size is computed, or work in pieces";
      return "use a smaller batch or buffer, release what is no longer needed, and look for other processes with "
             "nvidia-smi";
    case protocol::kInitializationError:
      return "CUDA cannot be used in a child forked after it had started: use spawn, or start CUDA after the fork";
    case protocol::kStubLibrary:
      return "the toolkit's stub libcuda was loaded in place of the driver: take its stubs folder out of the library "
             "path";
    case protocol::kInsufficientDriver:
      if (facts.driver_version() == 0) {
        return "no NVIDIA driver was found, or it is older than this CUDA runtime: install one, or start the container "
               "with --gpus";
      }
      return Format(
          "the driver supports CUDA up to {}, which is older than this runtime: update it, or build with an older "
          "toolkit",
          CudaVersion(facts.driver_version()));
    case protocol::kDevicesUnavailable:
      return "the GPU is in exclusive mode and another process has it: see nvidia-smi";
    case protocol::kNoDevice:
      return "no GPU is visible: check nvidia-smi, CUDA_VISIBLE_DEVICES and the container's --gpus";
    case protocol::kInvalidDevice:
      return Format(
          "device {} was asked for{}; numbers start at 0 and count only what CUDA_VISIBLE_DEVICES lists",
          static_cast<int>(fields.value()),
          facts.has_device_count() ? Format(", and this process sees {}", Count(facts.device_count(), "GPU")) : "");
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
      return "it is harmless in itself, so accept this result";
    case protocol::kInvalidContext:
      return fields.context() == 0 ? "this thread has no current context: call cuCtxSetCurrent on it first"
                                   : "the context has been destroyed, or the handle belongs to another one";
    case protocol::kInvalidHandle:
      return "the stream or event was never created, was destroyed, or belongs to another device";
    case protocol::kNotReady:
      return "the GPU had not reached both events: synchronize the later one before you ask for the time";
    case protocol::kLaunchOutOfResources:
      if (fields.shape_size() != 0 && fields.limits().max_threads() != 0)
        return Format("the block is not too large, so {}", kArgumentsAdvice);
      return Format("use fewer threads a block, or __launch_bounds__, if it needs too many registers; or else {}",
                    kArgumentsAdvice);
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

void WordCause(const fact::Failure& facts, Draft& draft) {
  const pb::Call& fields = facts.call();
  if (draft.finding().launch) draft.Evidence("{}", draft.Shape());
  if (fields.result() == protocol::kOutOfMemory && fields.bytes() != 0) {
    draft.Evidence(
        fields.has_free_device_bytes() ? "it asked for {}, and {} of the GPU's {} were free" : "it asked for {}",
        Bytes(fields.bytes()), Bytes(fields.free_device_bytes()), Bytes(facts.device().memory_bytes()));
  }
  const bool configuration = fields.result() == protocol::kInvalidValue ||
                             fields.result() == protocol::kInvalidConfiguration ||
                             fields.result() == protocol::kLaunchOutOfResources;
  if (!configuration || !ExplainLaunch(fields, facts.device(), draft)) draft.Advise(FailureAdvice(facts));
  for (std::string_view log = fields.driver_log(); !log.empty();) {
    const std::string_view line = log.substr(0, log.find('\n'));
    if (!line.empty()) draft.Evidence("the driver says: {}", line);
    log.remove_prefix(std::min(line.size() + 1, log.size()));
  }
}

std::string_view FateWords(fact::Failure::Fate fate) {
  switch (fate) {
    case fact::Failure::READ:
      return "the error was read";
    case fact::Failure::DRIVER_CALL:
      return "a driver call leaves no last error; only its result tells";
    case fact::Failure::NOT_READY:
      return "it gave no time, and leaves no last error; only its result tells";
    case fact::Failure::OVERWRITTEN:
      return "a later failure overwrote the last error before anything read it";
    case fact::Failure::SOMETIMES_READ:
      return "the last error was not read every time";
    case fact::Failure::AT_EXIT:
      return "the process was exiting";
    default:
      return "nothing read the last error";
  }
}

void WordLaterFailures(uint64_t count, Draft& draft) {
  if (count != 0) draft.Evidence("{} failed for the same reason", Count(count, "later call"));
}

}  // namespace

void WordFailure(const fact::Failure& facts, Draft& draft) {
  constexpr std::string_view kCheckLaunch = "check cudaGetLastError() right after the launch";
  if (facts.has_refusal()) return WordRefusal(facts, draft);
  const Finding& finding = draft.finding();
  draft.Message("{} failed with {}",
                facts.launch() && !finding.kernel.empty() ? "the launch of " + ShortName(finding.kernel) : finding.api,
                finding.error);
  WordCause(facts, draft);
  WordHolders(facts, draft);
  if (facts.has_cuda_start())
    draft.Evidence("this process was forked after its parent had started CUDA, at {}", draft.At(facts.cuda_start()));
  WordLaterFailures(facts.later_failures(), draft);
  if (facts.fate() == fact::Failure::STALE) {
    draft.Message(", and a later check took the blame");
    draft.Evidence(
        "the error stayed in the thread's last-error slot{} until {} picked it up",
        facts.calls_between() != 0 ? Format(" through {},", Count(facts.calls_between(), "successful call")) : "",
        draft.CallAt(facts.reader()));
    draft.Advise(facts.launch()
                     ? kCheckLaunch
                     : "after a failure that you handle, call cudaGetLastError() at once, in the same library");
  } else if (facts.fate() == fact::Failure::UNCHECKED_LAUNCH) {
    draft.Message(facts.result_in_sight() ? ", and never ran" : ", never ran, and nothing read the error");
    draft.Advise(facts.result_in_sight() ? "check the call's result" : kCheckLaunch);
  } else if (!facts.gave_up()) {
    draft.Evidence(FateWords(facts.fate()));
  }
  if (facts.gave_up()) draft.Evidence("the program did no more GPU work after it, and ended in failure");
}

void WordCaptureFailure(const fact::CaptureFailure& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  if (!facts.driver_log().empty()) draft.Evidence("the driver says: {}", facts.driver_log());
  if (!facts.has_began()) return draft.Message("{} failed with {}", finding.api, finding.error);
  if (facts.only_symptom()) {
    draft.Message("{} found the stream capture begun at {} broken", finding.api, draft.At(facts.began()));
    draft.Evidence("no earlier call was seen to fail, so the cause lies between there and here");
  } else {
    draft.Message("{} failed with {} and broke the stream capture begun at {}", finding.api, finding.error,
                  draft.At(facts.began()));
  }
  if (facts.other_thread())
    draft.Evidence("it ran on another thread, which cudaStreamCaptureModeThreadLocal would have allowed");
  WordLaterFailures(facts.later_failures(), draft);
  if (facts.has_handle_creation()) {
    draft.Evidence("the library was setting itself up, in {}", facts.handle_creation());
    return draft.Advise("make the handle or plan before the capture; under a framework, run this line once before it");
  }
  if (const auto* operation = libraries::OperationNamed(facts.framework(), facts.operation())) {
    draft.Evidence("the wait comes from {}", operation->name);
    draft.Advise("move it out of the capture");
    if (operation->ends_the_wait) draft.Advise(Format("or do without the wait: {}", operation->cure));
    return;
  }
  draft.Advise(facts.at_end()
                   ? "join every stream that the capture forked, and end it on the stream and thread that began it"
                   : "move allocations, frees, waits and uses of the default stream out of the capture");
}

}  // namespace culprit
