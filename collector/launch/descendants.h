// The processes that stem from the program, as /proc shows them, whether or not they are in the trace.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace culprit {

class Descendants {
 public:
  // One that has lost its parent is known by the launcher's id in its environment.
  Descendants(pid_t program, const std::string& launcher);

  // Those that are alive now, with the program itself.
  std::vector<pid_t> Look();

 private:
  bool Stems(pid_t pid, std::map<pid_t, bool>& known) const;

  pid_t program_;
  std::string variable_;
  uint64_t start_ticks_;
  std::map<pid_t, bool> known_;  // whether each process of the last look stems from the program
};

// Whether it has a CUDA context, though it has lost the variables that put a process into a launcher's trace.
bool UsesGpuUntraced(pid_t pid);

// Whether it has loaded CUDA's runtime or driver, and so may be about to call it.
bool HasLoadedCuda(pid_t pid);

// "python3"
std::string ProcessName(pid_t pid);

}  // namespace culprit
