// Which run a process belongs to, and what its trace is to be called. The shim and the launcher both decide here,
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

// This process's rank under torchrun, mpirun or srun.
std::optional<uint32_t> JobRank();

}  // namespace culprit::protocol
