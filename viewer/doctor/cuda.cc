#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "collector/ingest/process_reader.h"
#include "collector/launch/environment.h"
#include "collector/launch/launch.h"
#include "collector/report/text.h"
#include "viewer/doctor/check.h"
#include "viewer/doctor/workload.h"
#include "viewer/wording/report_words.h"

namespace culprit::doctor {
namespace {

constexpr int kOldestDriver = 12000;
constexpr uint64_t kHangTimeoutNs = 60'000'000'000;

struct TracedRun {
  std::string problem;  // why it could not be started
  fs::path shim;
  LaunchResult result;
  pb::Sources sources;
};

TracedRun RunTraced(const std::string& cupti) {
  TracedRun run;
  std::string scratch;
  try {
    run.shim = FindShim();
    std::string name = (fs::temp_directory_path() / "culprit-doctor-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) throw Problem(Format("cannot make {}: {}", name, SystemError(errno)));
    scratch = name;
    LaunchOptions options;
    options.command = {fs::read_symlink("/proc/self/exe").string(), "doctor", "--workload"};
    options.output = scratch;
    options.marker_interval = 1;
    options.hang_timeout_ns = kHangTimeoutNs;
    options.cupti = cupti;
    run.result = LaunchProgram(options);
    run.result.report = Worded(std::move(run.result.report));
    for (const fs::path& folder : ProcessFolders(run.result.trace)) {
      ProcessReader reader(folder, /*compact=*/false);
      reader.ReadDefinitions();
      run.sources = reader.definitions().sources;
    }
  } catch (const std::exception& problem) {
    run.problem = problem.what();
  }
  std::error_code ignored;
  if (!scratch.empty()) fs::remove_all(scratch, ignored);
  return run;
}

Check CheckInstallation(const TracedRun& run) {
  constexpr const char* kName = "installation";
  if (run.shim.empty()) return {kName, Grade::kProblem, run.problem, "install culprit again"};
  if (!run.problem.empty()) return {kName, Grade::kProblem, run.problem, "set TMPDIR to a writable folder"};
  if (run.result.status == kWorkloadNotTraced || run.result.status == 127) {
    return {kName, Grade::kProblem, Format("the loader does not preload {}", run.shim.string()),
            "install culprit again, on a file system that is not mounted noexec"};
  }
  return {kName, Grade::kOk, Format("culprit {}; {} can be preloaded", CULPRIT_VERSION, run.shim.string())};
}

// By CUresult.
std::string DriverCure(int error) {
  switch (error) {
    case 2:
      return "the GPU's memory is full; nvidia-smi shows who holds it";
    case 34:
      return "the toolkit's stubs folder is on LD_LIBRARY_PATH; take it off";
    case 46:
      return "another process has the GPU to itself; nvidia-smi shows the compute mode and the process";
    case 100:
      return "check CUDA_VISIBLE_DEVICES and nvidia-smi; start a container with --gpus all";
    case 221:
      return "the driver's PTX compiler, libnvidia-ptxjitcompiler.so.1, is missing; install the whole driver";
    case 802:
      return "start the NVIDIA fabric manager";
    case 803:
    case 804:
      return "libcuda and the kernel module differ; reboot after a driver update, or take cuda/compat off the path";
    default:
      return "this happens without culprit; see what nvidia-smi and dmesg say";
  }
}

Check CheckDriver(const WorkloadResult& plain) {
  constexpr const char* kName = "driver";
  if (!plain.load_error.empty()) {
    return {kName, Grade::kProblem, plain.load_error,
            "install the NVIDIA driver, or start the container with --gpus all; reading traces needs neither"};
  }
  if (!plain.Succeeded()) {
    return {kName, Grade::kProblem, Format("{} failed with {}", plain.failed_call, plain.error_name),
            DriverCure(plain.error)};
  }
  const std::string fact = Format("CUDA {}; {}, the first being {}", CudaVersion(plain.driver_version),
                                  Count(static_cast<uint64_t>(plain.gpus), "GPU"), plain.gpu);
  if (plain.driver_version < kOldestDriver)
    return {kName, Grade::kProblem, fact, "install a driver for CUDA 12 or later"};
  return {kName, Grade::kOk, fact};
}

Check CheckRuntime(int driver_version) {
  constexpr const char* kName = "runtime";
  std::vector<std::string> found;
  for (const int major : {13, 12}) {
    const std::string name = Format("libcudart.so.{}", major);
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL) == nullptr) continue;
    if (driver_version != 0 && major > driver_version / 1000) {
      return {kName, Grade::kWarning,
              Format("{} is too new for a driver of CUDA {}", name, CudaVersion(driver_version)),
              "update the driver, or build with an older toolkit"};
    }
    found.push_back(name);
  }
  if (found.empty()) return {kName, Grade::kOk, "none is on the library path; most programs bring their own"};
  return {kName, Grade::kOk, Format("{} on the library path", Join(found, " and "))};
}

Check CheckCupti(const pb::Sources& sources) {
  constexpr const char* kName = "cupti";
  constexpr const char* kLoss = "static runtimes, closed libraries and driver calls are not seen";
  const std::string& detail = sources.cupti_detail();
  switch (sources.cupti()) {
    case pb::CUPTI_STATE_LIVE:
    case pb::CUPTI_STATE_LATE:
      return {kName, Grade::kOk, detail};
    case pb::CUPTI_STATE_OLD:
      return {kName, Grade::kProblem,
              Format("{} is older than the runtime, whose new functions it cannot show", detail),
              "install the runtime's own CUPTI, or name one with --cupti"};
    case pb::CUPTI_STATE_NOT_STARTED:
      return {kName, Grade::kUntested, "it needs a working driver"};
    case pb::CUPTI_STATE_MISSING:
      return {kName, Grade::kProblem,
              Format("{}, so {}", detail.empty() ? "none was found" : "no use: " + detail, kLoss),
              "install the toolkit's cuda-cupti package, set CUDA_HOME, or name a libcupti.so with --cupti; PyTorch "
              "and JAX bring their own"};
    default:
      return {kName, Grade::kProblem, Format("another tool has it ({}), so {}", detail, kLoss),
              "run culprit outside that tool"};
  }
}

Check CheckMarkers(const pb::Sources& sources, bool tried) {
  constexpr const char* kName = "markers";
  if (!sources.marker_failure().empty()) {
    return {kName, Grade::kWarning,
            Format("{}, so a fault has all work since the last clean sync as suspects", sources.marker_failure()),
            "use --gpu-dump to name the kernel"};
  }
  if (!tried) return {kName, Grade::kUntested, "they need a GPU and CUPTI"};
  return {kName, Grade::kOk, "the GPU reports how far each stream has come"};
}

Check CheckWords(const pb::Sources& sources, bool tried) {
  constexpr const char* kName = "words";
  if (!tried) return {kName, Grade::kUntested, "the driver's progress words need a GPU and CUPTI"};
  if (sources.has_words_withdrawn()) {
    return {kName, Grade::kProblem, Format("the driver's progress words proved wrong: {}", sources.words_withdrawn()),
            "use --no-progress-words"};
  }
  if (sources.progress_words()) return {kName, Grade::kOk, "the driver's progress words agree with the markers"};
  return {kName, Grade::kWarning,
          Format("the driver's progress words were not found ({}), so each launch gets a marker",
                 sources.has_words_not_found() ? sources.words_not_found() : "none was seen to follow a kernel"),
          "nothing is missed; --light lowers the cost"};
}

// Only a fault would show more, and that leaves an Xid line in the machine's log, on which clusters drain a node.
Check CheckFaultReport(const pb::Sources& sources, bool tried) {
  constexpr const char* kName = "fault-report";
  if (!tried) return {kName, Grade::kUntested, "it needs a GPU and CUPTI"};
  if (sources.hears_fault_report())
    return {kName, Grade::kOk, "culprit hears what the driver asks its kernel module; no fault was planted"};
  return {kName, Grade::kWarning, "the driver's report cannot be heard, so a fault has no address and no device line",
          "use --gpu-dump for the device line"};
}

Check CheckSelfTest(const TracedRun& run, bool possible) {
  constexpr const char* kName = "self-test";
  constexpr const char* kCure = "`culprit run -- culprit doctor --workload` keeps the trace, for a bug report";
  if (!possible) return {kName, Grade::kUntested, "it needs a GPU and CUPTI"};
  if (run.result.status != 0) {
    return {kName, Grade::kProblem, Format("a program that works untraced ended with status {}", run.result.status),
            kCure};
  }
  const Report& report = run.result.report;
  if (!report.complete()) return {kName, Grade::kProblem, Join(Texts(report.caveats), "; "), kCure};
  const bool leak = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.kind == Kind::kLeak && finding.resource == "stream";
  });
  const bool wait = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.kind == Kind::kHiddenSync && finding.api == "cuMemFree" && finding.waited_ns.value_or(0) != 0;
  });
  if (!leak) return {kName, Grade::kProblem, "a leaked stream was not found", kCure};
  if (!wait) return {kName, Grade::kWarning, "a leaked stream was found, but a free that waits was not", kCure};
  return {kName, Grade::kOk, "a leaked stream and a free that waits were planted and found"};
}

}  // namespace

std::vector<Check> CheckCuda(const std::string& cupti) {
  const TracedRun run = RunTraced(cupti);
  const WorkloadResult plain = RunWorkload();
  const Check cupti_check = CheckCupti(run.sources);
  const Check installation = CheckInstallation(run);
  const bool possible = plain.Succeeded() && installation.grade == Grade::kOk && cupti_check.grade != Grade::kProblem;
  return {installation,
          CheckDriver(plain),
          CheckRuntime(plain.driver_version),
          cupti_check,
          CheckMarkers(run.sources, possible && run.result.status == 0),
          CheckWords(run.sources, possible && run.result.status == 0),
          CheckFaultReport(run.sources, possible && run.result.status == 0),
          CheckSelfTest(run, possible)};
}

}  // namespace culprit::doctor
