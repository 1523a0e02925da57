#include "collector/launch/descendants.h"

#include <unistd.h>

#include <fstream>
#include <sstream>

#include "collector/ingest/files.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

std::string ProcFile(pid_t pid, std::string_view name) {
  std::ostringstream text;
  text << std::ifstream(Format("/proc/{}/{}", pid, name)).rdbuf();
  return std::move(text).str();
}

bool Holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

std::optional<protocol::ProcessStatus> StatusOf(pid_t pid) {
  return protocol::ReadProcessStatus(static_cast<uint32_t>(pid));
}

}  // namespace

Descendants::Descendants(pid_t program, const std::string& launcher)
    : program_(program),
      variable_(Format("{}={}", protocol::kLauncherVariable, launcher)),
      start_ticks_(StatusOf(getpid()).value_or(protocol::ProcessStatus{}).start_ticks) {}

bool Descendants::Stems(pid_t pid, std::map<pid_t, bool>& known) const {
  if (const auto found = known.find(pid); found != known.end()) return found->second;
  if (const auto found = known_.find(pid); found != known_.end()) return known[pid] = found->second;
  const auto status = StatusOf(pid);
  known[pid] = false;
  if (!status || status->start_ticks < start_ticks_ || pid == getpid()) return false;
  const auto parent = static_cast<pid_t>(status->parent);
  if ((pid == program_ && parent == getpid()) || Stems(parent, known)) return known[pid] = true;
  const std::string environment = ProcFile(pid, "environ");
  if (!environment.empty()) return known[pid] = Holds(environment, variable_);
  if (status->state != 'R' && status->state != 'D') return false;
  // It is empty for a moment during an exec, so look once more.
  usleep(1000);
  return known[pid] = Holds(ProcFile(pid, "environ"), variable_);
}

std::vector<pid_t> Descendants::Look() {
  std::map<pid_t, bool> known;
  std::vector<pid_t> alive;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const auto pid = protocol::ParseNumber<pid_t>(entry->path().filename().string());
    if (!pid || !Stems(*pid, known)) continue;
    if (const auto status = StatusOf(*pid); status && status->state != 'Z') alive.push_back(*pid);
  }
  known_ = std::move(known);
  return alive;
}

// A context maps the driver's control device; merely loading the library does not.
bool UsesGpuUntraced(pid_t pid) {
  const std::string environment = ProcFile(pid, "environ");
  if (Holds(environment, protocol::kLauncherVariable) && Holds(environment, "libculprit.so")) return false;
  const std::string maps = ProcFile(pid, "maps");
  return Holds(maps, "/libcuda.so") && Holds(maps, "/dev/nvidiactl");
}

bool HasLoadedCuda(pid_t pid) { return Holds(ProcFile(pid, "maps"), "/libcuda"); }

std::string ProcessName(pid_t pid) {
  const std::string name = ProcFile(pid, "comm");
  return name.substr(0, name.find('\n'));
}

}  // namespace culprit
