#include "collector/launch/environment.h"

#include <unistd.h>

#include <cerrno>

#include "collector/debug_log/debug_log.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

using protocol::Variable;
using Environment = std::vector<std::string>;

// Without skip_abort: the program may never be told of a fault that is dumped, so the driver has to end it.
constexpr const char* kLightDumpFlags =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory";

void Set(Environment& environment, const std::string& name, const std::string& value) {
  std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(name + '='); });
  environment.push_back(name + '=' + value);
  DebugLog("setting " + environment.back());
}

// An empty element would mean the current folder to the loader.
std::string JoinPaths(std::string_view first, std::string_view second) {
  return Format("{}{}{}", first, first.empty() || second.empty() ? "" : ":", second);
}

// LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
bool NeedsSearchPath(const fs::path& shim) { return shim.string().find(' ') != std::string::npos; }

void Preload(Environment& environment, const fs::path& shim) {
  const bool by_name = NeedsSearchPath(shim);
  if (by_name) Set(environment, "LD_LIBRARY_PATH", JoinPaths(Variable("LD_LIBRARY_PATH"), shim.parent_path().string()));
  Set(environment, "LD_PRELOAD", JoinPaths((by_name ? shim.filename() : shim).string(), Variable("LD_PRELOAD")));
}

}  // namespace

fs::path FindShim() {
  std::error_code error;
  const fs::path self = fs::read_symlink("/proc/self/exe", error);
  if (error) throw Problem(Format("cannot find culprit's own folder: /proc/self/exe: {}", error.message()));
  fs::path shim = self.parent_path().parent_path() / "lib" / "libculprit.so";
  if (access(shim.c_str(), R_OK) != 0) {
    throw Problem(Format("cannot read {}: {}; culprit's bin and lib folders must stay side by side", shim.string(),
                         SystemError(errno)));
  }
  if (shim.string().find_first_of(NeedsSearchPath(shim) ? ":;" : ":") != std::string::npos) {
    throw Problem(
        Format("the loader cannot preload {}, since it splits the path; move culprit to a folder without "
               "a colon or semicolon in its path",
               shim.string()));
  }
  return shim;
}

std::vector<std::string> TracingEnvironment(const LaunchOptions& options, const fs::path& shim,
                                            const protocol::Run& run, const std::string& launcher) {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  Preload(environment, shim);
  // The shim would ask for this itself, but another library's constructor may start CUDA before it can.
  if (options.cupti != protocol::kCuptiOff && Variable(protocol::kInjectionVariable).empty()) {
    Set(environment, protocol::kInjectionVariable, shim);
  }
  Set(environment, protocol::kAsanVariable, protocol::AsanOptions());
  Set(environment, protocol::kRunIdVariable, run.id);
  Set(environment, protocol::kOutputVariable, protocol::DoublePercents(run.folder));
  Set(environment, protocol::kLauncherVariable, launcher);
  if (options.marker_interval) Set(environment, protocol::kMarkersVariable, std::to_string(*options.marker_interval));
  if (options.graph_marker_interval != 0) {
    Set(environment, protocol::kGraphMarkersVariable, std::to_string(options.graph_marker_interval));
  }
  if (!options.progress_words) Set(environment, protocol::kProgressWordsVariable, "0");
  if (!options.fault_report) Set(environment, protocol::kFaultReportVariable, "0");
  if (!options.tensors) Set(environment, protocol::kTensorsVariable, "0");
  if (options.all_calls) Set(environment, protocol::kAllCallsVariable, "1");
  if (!options.cupti.empty()) {
    // The program may change its folder before it starts CUDA.
    std::error_code error;
    const bool is_path = options.cupti != protocol::kCuptiOff &&
                         (options.cupti.find('/') != std::string::npos || fs::exists(options.cupti, error));
    Set(environment, protocol::kCuptiVariable, is_path ? fs::absolute(options.cupti, error).string() : options.cupti);
  }
  if (options.gpu_times) Set(environment, protocol::kGpuTimesVariable, "1");
  if (options.max_size) Set(environment, protocol::kMaxSizeVariable, std::to_string(*options.max_size));
  if (options.gpu_dump) {
    Set(environment, protocol::kGpuDumpVariable, "1");
    Set(environment, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1");
    Set(environment, "CUDA_COREDUMP_FILE", run.folder + '/' + protocol::kGpuDumpPattern);
    Set(environment, "CUDA_COREDUMP_GENERATION_FLAGS", kLightDumpFlags);
  }
  return environment;
}

}  // namespace culprit
