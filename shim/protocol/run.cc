#include "shim/protocol/run.h"

#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>

#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit::protocol {
namespace {

// The nearest ancestor that is not itself a rank: the launcher's agent on this host.
std::string AgentIdentity() {
  auto pid = static_cast<uint32_t>(getppid());
  while (const auto status = ReadProcessStatus(pid)) {
    const std::string environment = ReadSmallFile("/proc/" + std::to_string(pid) + "/environ");
    if (environment.find("TORCHELASTIC_RUN_ID=") == std::string::npos) {
      return std::to_string(pid) + '.' + std::to_string(status->start_ticks);
    }
    pid = status->parent;
  }
  return {};
}

// An id that all ranks of one job step share, and the next step does not.
std::string JobId() {
  const std::string step(Variable("SLURM_STEP_ID"));
  std::string slurm = std::string(Variable("SLURM_JOB_ID")) + '.' + step;
  // A step with one task may be an interactive shell, in which many runs follow each other.
  if (!step.empty() && ParseNumber<uint32_t>(Variable("SLURM_STEP_NUM_TASKS")).value_or(1) > 1) return slurm;
  if (const std::string_view id = Variable("TORCHELASTIC_RUN_ID"); !id.empty()) {
    // On one host the agent tells runs apart; "none", torchrun's default id, would not.
    if (Variable("LOCAL_WORLD_SIZE") == Variable("WORLD_SIZE")) return HostName() + '.' + AgentIdentity();
    return std::string(id) + '.' + std::string(Variable("MASTER_ADDR")) + '.' + std::string(Variable("MASTER_PORT"));
  }
  for (const char* name : {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_KVSNAME", "PMI_JOBID"}) {
    if (!Variable(name).empty()) return std::string(Variable(name));
  }
  // MPICH's launcher names no job, but its ranks on one host share a parent.
  if (!Variable("PMI_RANK").empty()) return HostName() + '.' + AgentIdentity();
  return {};
}

// In UTC: local time would make libc load the time zone before the program has had its say.
std::string Timestamp() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const auto midnight = std::chrono::floor<std::chrono::days>(now);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(now - midnight);
  const auto two_digits = [](int64_t value) { return std::to_string(100 + value).substr(1); };
  return std::to_string(static_cast<int>(date.year())) + two_digits(static_cast<unsigned>(date.month())) +
         two_digits(static_cast<unsigned>(date.day())) + '-' + two_digits(clock.hours().count()) +
         two_digits(clock.minutes().count()) + two_digits(clock.seconds().count());
}

std::string Expand(std::string_view name, const std::string& job) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    const char code = name[i] == '%' && i + 1 < name.size() ? name[i + 1] : '\0';
    switch (code) {
      case 'h':
        result += HostName();
        break;
      case 'j':
        result += job.empty() ? SafeInName(std::string(Variable("SLURM_JOB_ID"))) : job;
        break;
      case 't':
        result += Timestamp();
        break;
      case 'p':
        result += std::to_string(getpid());
        break;
      case '%':
        result += '%';
        break;
      default:
        result += name[i];
        continue;
    }
    ++i;
  }
  while (result.size() > 1 && result.back() == '/') result.pop_back();
  return result;
}

}  // namespace

std::optional<uint32_t> JobRank() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = ParseNumber<uint32_t>(Variable(name))) return rank;
  }
  return std::nullopt;
}

std::string DoublePercents(const std::string& text) {
  std::string result;
  for (const char c : text) result.append(c == '%' ? 2 : 1, c);
  return result;
}

Run IdentifyRun(std::string_view name) {
  const std::string job = SafeInName(JobId());
  Run run{SafeInName(std::string(Variable(kRunIdVariable))), {}};
  if (run.id.empty()) run.id = job;
  if (run.id.empty()) {
    run.id = HostName() + '.' + std::to_string(getpid()) + '.' + std::to_string(ClockNs(CLOCK_REALTIME));
  }
  if (name.empty()) name = job.empty() ? "culprit-%t-%p" : "culprit-job-%j";
  run.folder = Expand(name, job);
  if (!run.folder.starts_with('/')) {
    std::array<char, PATH_MAX> here{};
    if (getcwd(here.data(), here.size()) != nullptr) run.folder = std::string(here.data()) + '/' + run.folder;
  }
  return run;
}

}  // namespace culprit::protocol
