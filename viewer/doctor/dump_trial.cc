#include "viewer/doctor/dump_trial.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "collector/launch/launch.h"

namespace culprit::doctor {
namespace {

void RunTrial(const fs::path& scratch, const std::string& cupti) {
  LaunchOptions options;
  options.command = {"/bin/sh", "-c", R"(CULPRIT_GPU_DUMP=0 exec "$0" doctor --workload </dev/null >"$1" 2>&1)",
                     fs::read_symlink("/proc/self/exe").string(), (scratch / "output").string()};
  options.output = (scratch / "trace").string();
  options.gpu_dump = true;
  options.cupti = cupti;
  LaunchProgram(options);
}

}  // namespace

bool DriverRefusesDumpBesideCupti(const std::string& cupti) {
  constexpr size_t kMaxOutputBytes = size_t{1} << 20;
  std::error_code ignored;
  std::string scratch = (fs::temp_directory_path(ignored) / "culprit-trial-XXXXXX").string();
  if (mkdtemp(scratch.data()) == nullptr) return false;
  // In a child, because launching changes a process's signal mask and priority, which the program would inherit.
  const pid_t child = fork();
  if (child == 0) {
    try {
      RunTrial(scratch, cupti);
    } catch (const std::exception&) {
      _exit(1);  // the real run will meet the same problem, and report it
    }
    _exit(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
  const std::string output = ReadFile(fs::path(scratch) / "output", kMaxOutputBytes).value_or("");
  fs::remove_all(scratch, ignored);
  return output.find("Disabling coredump") != std::string::npos;
}

}  // namespace culprit::doctor
