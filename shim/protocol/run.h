// Which run a process belongs to, and what its trace is to be called. The shim and the launcher both decide here,
// so that a bare LD_PRELOAD and `culprit run` agree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace culprit::protocol {

// One rank of a job whose id may be that of an earlier job too, as torchrun's "none" is. Such runs are told apart by
// who stood for each rank.
struct JobMember {
  std::string rank;           // with ".N" after the launcher's Nth restart of it
  std::string process;        // the identity of the rank's outermost process under culprit
  int64_t start_seconds = 0;  // when that began, by the wall clock

  [[nodiscard]] bool restarted() const { return rank.find('.') != std::string::npos; }

  // As the value of kMemberVariable.
  [[nodiscard]] std::string Text() const { return rank + ' ' + process + ' ' + std::to_string(start_seconds); }
};

struct Run {
  std::string id;
  std::string folder;  // absolute; the name asked for, which ClaimFolder may have to vary
  std::optional<JobMember> member;
};

// The run named by the environment (inherited, or a job launcher's), or else a new one. `name` may hold %h (host),
// %j (job), %t (time), %p (pid) and %%; an empty one gives the default.
Run IdentifyRun(std::string_view name);

// The name that IdentifyRun takes for exactly this text.
std::string DoublePercents(const std::string& text);

// The value of kAsanVariable for traced programs. gcc's ASan refuses to start behind a preloaded library unless it is
// told to, and a program's own __asan_default_options hides the shim's. All other options keep their effect.
std::string AsanOptions();

// This process's rank under torchrun, mpirun or srun.
std::optional<uint32_t> JobRank();

}  // namespace culprit::protocol
