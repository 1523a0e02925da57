#include "shim/protocol/run.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <climits>
#include <cstdlib>

#include "shim/protocol/layout.h"

namespace culprit::protocol {
namespace {

constexpr size_t kSmallFileBytes = size_t{64} << 10;

template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value{};
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

std::string SafeInName(std::string text) {
  const auto unsafe = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '.' && c != '-'; };
  std::replace_if(text.begin(), text.end(), unsafe, '_');
  return text;
}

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

bool MakeFolders(const std::string& path) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0777);
  }
  return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST;
}

bool WriteNewFile(const std::string& path, const std::string& text) {
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0) return false;
  errno = ENOSPC;
  const bool written = write(fd, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  const int error = errno;
  close(fd);
  if (!written) unlink(path.c_str());
  errno = error;
  return written;
}

// link() publishes a complete file or fails, on network file systems too. Fails with EEXIST if another came first.
bool WriteLabel(const std::string& folder, const std::string& run_id) {
  const std::string path = folder + '/' + kTraceFile;
  const std::string draft = path + '.' + HostName() + '.' + std::to_string(getpid()) + '.' + std::to_string(ClockNs());
  const std::string text = std::string(kTraceFile) + ' ' + std::to_string(kFormatVersion) + "\nrun " + run_id + '\n';
  if (!WriteNewFile(draft, text)) return false;
  const bool linked = link(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  return linked || (error != EEXIST && WriteNewFile(path, text));
}

}  // namespace

std::string_view Variable(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return {};
}

std::string HostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return SafeInName(name.data());
}

std::string BootId() { return ReadSmallFile("/proc/sys/kernel/random/boot_id").substr(0, 36); }

std::string ReadSmallFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return {};
  std::string text;
  std::array<char, 1024> piece{};
  for (ssize_t got = 0; text.size() < kSmallFileBytes && (got = read(fd, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), static_cast<size_t>(got));
  }
  close(fd);
  return text;
}

std::optional<ProcessStatus> ReadProcessStatus(uint32_t pid) {
  const std::string text = ReadSmallFile("/proc/" + std::to_string(pid) + "/stat");
  size_t at = text.rfind(") ");  // the command before it may hold anything
  if (at == std::string::npos || at + 4 >= text.size()) return std::nullopt;
  ProcessStatus status{text[at + 2], ParseNumber<uint32_t>(std::string_view(text).substr(at + 4)).value_or(0), 0};
  constexpr int kStartTimeField = 22;
  for (int field = 2; field < kStartTimeField && at != std::string::npos; ++field) at = text.find(' ', at + 1);
  if (at == std::string::npos) return std::nullopt;
  status.start_ticks = ParseNumber<uint64_t>(std::string_view(text).substr(at + 1)).value_or(0);
  return status;
}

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

std::optional<TraceLabel> ReadTraceLabel(const std::string& folder) {
  const std::string text = ReadSmallFile(folder + '/' + kTraceFile);
  const std::string opening = std::string(kTraceFile) + ' ';
  if (!text.starts_with(opening)) return std::nullopt;
  const auto version = ParseNumber<uint32_t>(std::string_view(text).substr(opening.size()));
  if (!version) return std::nullopt;
  TraceLabel label{*version, {}};
  if (const size_t run = text.find("\nrun "); run != std::string::npos) {
    label.run_id = text.substr(run + 5, text.find('\n', run + 5) - (run + 5));
  }
  return label;
}

std::string ClaimFolder(const Run& run) {
  for (uint32_t attempt = 1;; ++attempt) {
    std::string folder = attempt == 1 ? run.folder : run.folder + '-' + std::to_string(attempt);
    if (!MakeFolders(folder)) return {};
    struct stat status {};
    if (stat((folder + '/' + kTraceFile).c_str(), &status) != 0) {
      // Another user's trace is closed to us, but it is still a reason to step aside and not to fail.
      if (errno == EACCES && access(folder.c_str(), F_OK) == 0) continue;
      if (WriteLabel(folder, run.id)) return folder;
      if (errno != EEXIST) return {};
    }
    if (const auto label = ReadTraceLabel(folder); label && label->run_id == run.id) return folder;
  }
}

}  // namespace culprit::protocol
