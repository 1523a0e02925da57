// Which run a process belongs to, and which folder holds that run's trace. The shim and the launcher both decide here,
// so that a bare LD_PRELOAD and `culprit run` agree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace culprit::protocol {

struct Run {
  std::string id;
  std::string folder;  // absolute; the name asked for, which ClaimFolder may have to vary
};

// The run named by the environment (inherited, or a job launcher's), or else a new one. `name` may hold %h (host),
// %j (job), %t (time), %p (pid) and %%; an empty one gives the default.
Run IdentifyRun(std::string_view name);

// The name that IdentifyRun takes for exactly this text.
std::string DoublePercents(const std::string& text);

// Creates or joins the run's folder, taking NAME-2, NAME-3, ... where another run has the name. On failure the result
// is empty and errno says why.
std::string ClaimFolder(const Run& run);

struct TraceLabel {
  uint32_t version = 0;
  std::string run_id;
};
std::optional<TraceLabel> ReadTraceLabel(const std::string& folder);

// This process's rank under torchrun, mpirun or srun.
std::optional<uint32_t> JobRank();

// Reads `environ` itself, because shells replace getenv with a function that does not work before their main.
std::string_view Variable(std::string_view name);

std::string HostName();
std::string BootId();
std::string ReadSmallFile(const std::string& path);

struct ProcessStatus {
  char state = 0;
  uint32_t parent = 0;
  uint64_t start_ticks = 0;
};
std::optional<ProcessStatus> ReadProcessStatus(uint32_t pid);

}  // namespace culprit::protocol
