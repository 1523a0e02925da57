#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "collector/ingest/files.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/run.h"
#include "viewer/doctor/check.h"

namespace culprit::doctor {
namespace {

using protocol::Variable;

Check CheckTraceFolder() {
  constexpr const char* kName = "trace-folder";
  constexpr const char* kCure = "name another place with -o, or with CULPRIT_OUTPUT";
  constexpr uint64_t kComfortableBytes = uint64_t{256} << 20;
  fs::path folder = protocol::IdentifyRun(Variable(protocol::kOutputVariable)).folder;
  std::error_code error;
  while (folder.has_relative_path() && !fs::exists(folder, error)) folder = folder.parent_path();
  // Permissions do not tell of quotas, or of a network file system's own rules.
  std::string trial = (folder / ".culprit-doctor-XXXXXX").string();
  if (mkdtemp(trial.data()) == nullptr) {
    return {kName, Grade::kProblem, Format("cannot write to {}: {}", folder.string(), SystemError(errno)), kCure};
  }
  rmdir(trial.c_str());
  const uint64_t room = fs::space(folder, error).available;
  if (error) return {kName, Grade::kOk, Format("{} is writable", folder.string())};
  const std::string fact = Format("{} is writable and has {} free", folder.string(), Bytes(room));
  return room < kComfortableBytes ? Check{kName, Grade::kWarning, fact, kCure} : Check{kName, Grade::kOk, fact};
}

Check CheckSharedMemory() {
  constexpr const char* kName = "shared-memory";
  constexpr size_t kMarkerBytes = protocol::kMarkerSlots * sizeof(protocol::MarkerSlot);
  const auto unwatched = [&](const std::string& cause, const std::string& cure) {
    return Check{kName, Grade::kWarning, cause + ", so hangs cannot be seen from outside the program", cure};
  };
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < kMarkerBytes) {
    return unwatched(Format("files are limited to {}", Bytes(limit.rlim_cur)),
                     Format("raise `ulimit -f` to {} or more", Bytes(kMarkerBytes)));
  }
  const int memory = memfd_create(protocol::kMarkerMemoryName, MFD_CLOEXEC);
  if (memory < 0) {
    return unwatched(Format("memfd_create fails ({})", SystemError(errno)),
                     "allow it in the container's seccomp profile");
  }
  const bool reachable = static_cast<bool>(Descriptor(Format("/proc/{}/fd/{}", getpid(), memory)));
  close(memory);
  if (!reachable)
    return unwatched("a process's descriptors cannot be opened through /proc", "mount /proc in the container");
  return {kName, Grade::kOk, "progress markers can be read from outside a program"};
}

Check CheckPermissions() {
  constexpr const char* kName = "permissions";
  std::vector<std::string> usable;
  for (const char* device : {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/dxg"}) {
    if (access(device, R_OK | W_OK) == 0) {
      usable.emplace_back(device);
    } else if (errno != ENOENT) {
      return {kName, Grade::kProblem, Format("cannot use {}: {}", device, SystemError(errno)),
              "join the group that owns it (often video), or start the container with --gpus all"};
    }
  }
  if (usable.empty()) return {kName, Grade::kUntested, "/dev holds no NVIDIA device"};
  return {kName, Grade::kOk, Format("{} can be used; tracing needs no further rights", Join(usable, " and "))};
}

Check CheckOtherTools() {
  constexpr const char* kName = "other-tools";
  const auto foreign = [](const char* name) {
    return !Variable(name).empty() && !Variable(name).ends_with("libculprit.so");
  };
  const auto setting = [](const char* name) { return Format("{}={}", name, Variable(name)); };
  if (foreign(protocol::kInjectionVariable)) {
    return {kName, Grade::kProblem,
            setting(protocol::kInjectionVariable) + " gives CUPTI to another tool, so only a shared runtime is traced",
            Format("run culprit outside nsys, ncu or compute-sanitizer, or unset {}", protocol::kInjectionVariable)};
  }
  if (foreign(protocol::kNvtxInjectionVariable)) {
    return {kName, Grade::kWarning, setting(protocol::kNvtxInjectionVariable) + " gives NVTX ranges to another tool",
            Format("unset {}", protocol::kNvtxInjectionVariable)};
  }
  if (Variable("CUDA_LAUNCH_BLOCKING") == "1") {
    return {kName, Grade::kWarning, "CUDA_LAUNCH_BLOCKING=1 makes every launch wait, which hides the other waits",
            "unset it; culprit finds the launch that faulted without it"};
  }
  return {kName, Grade::kOk, "none is set to attach to CUDA"};
}

}  // namespace

std::vector<Check> CheckMachine() {
  return {CheckTraceFolder(), CheckSharedMemory(), CheckPermissions(), CheckOtherTools()};
}

}  // namespace culprit::doctor
