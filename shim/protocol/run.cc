#include "shim/protocol/run.h"

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <initializer_list>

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

// Empty unless it has several tasks: a step with one may be an interactive shell, in which many runs follow each other.
std::string SlurmStep() {
  const std::string step(Variable("SLURM_STEP_ID"));
  if (step.empty() || ParseNumber<uint32_t>(Variable("SLURM_STEP_NUM_TASKS")).value_or(1) <= 1) return {};
  return std::string(Variable("SLURM_JOB_ID")) + '.' + step;
}

// An id that all ranks of one job share.
std::string JobId() {
  if (std::string step = SlurmStep(); !step.empty()) return step;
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

std::optional<uint32_t> FirstNumber(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (const auto number = ParseNumber<uint32_t>(Variable(name))) return number;
  }
  return std::nullopt;
}

// Only a Slurm step's id is never given twice, and torchrun can run again within one.
std::optional<JobMember> NewMember() {
  const bool torchrun = !Variable("TORCHELASTIC_RUN_ID").empty();
  if (!torchrun && !SlurmStep().empty()) return std::nullopt;
  const auto rank = torchrun ? FirstNumber({"RANK"}) : FirstNumber({"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"});
  JobMember member{std::to_string(rank.value_or(JobRank().value_or(0))), ProcessIdentity(), time(nullptr)};
  if (const uint32_t restarts = FirstNumber({"TORCHELASTIC_RESTART_COUNT"}).value_or(0)) {
    member.rank += '.' + std::to_string(restarts);
  }
  return rank || JobRank() ? std::optional(member) : std::nullopt;
}

std::optional<JobMember> InheritedMember() {
  const std::string text(Variable(kMemberVariable));
  const size_t first = text.find(' ');
  const size_t last = text.rfind(' ');
  if (first == last) return std::nullopt;
  return JobMember{SafeInName(text.substr(0, first)), text.substr(first + 1, last - first - 1),
                   ParseNumber<int64_t>(std::string_view(text).substr(last + 1)).value_or(0)};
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
  return FirstNumber({"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"});
}

std::string DoublePercents(const std::string& text) {
  std::string result;
  for (const char c : text) result.append(c == '%' ? 2 : 1, c);
  return result;
}

std::string AsanOptions() {
  const std::string needed = "verify_asan_link_order=0";
  const std::string given(Variable(kAsanVariable));
  return given.find(needed) != std::string::npos ? given : needed + (given.empty() ? "" : ":") + given;
}

Run IdentifyRun(std::string_view name) {
  const std::string job = SafeInName(JobId());
  Run run{SafeInName(std::string(Variable(kRunIdVariable))), {}, {}};
  if (!run.id.empty()) {
    run.member = InheritedMember();
  } else if (!job.empty()) {
    run.member = NewMember();
    const auto size = FirstNumber({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"});
    run.id = run.member && size ? job + '.' + std::to_string(*size) : job;
  }
  if (run.id.empty()) {
    run.id = HostName() + '.' + std::to_string(getpid()) + '.' + std::to_string(ClockNs(CLOCK_REALTIME));
  }
  if (name.empty()) name = job.empty() ? "culprit-%t-%p" : "culprit-job-%j";
  run.folder = Expand(name, job);
  if (!run.folder.starts_with('/')) {
    if (const std::string here = WorkingFolder(); !here.empty()) run.folder = here + '/' + run.folder;
  }
  return run;
}

}  // namespace culprit::protocol
