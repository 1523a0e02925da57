#include "shim/protocol/trace_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/private_files.h"

namespace culprit::protocol {
namespace {

constexpr uint32_t kMaxSiblings = 100'000;

// A job's ranks start together, so one that starts this long after a trace began is from a later run.
constexpr int64_t kLatestRankSeconds = 600;

std::string Sibling(const Run& run, uint32_t number) {
  return number == 1 ? run.folder : run.folder + '-' + std::to_string(number);
}

std::string LabelPath(const std::string& folder) { return folder + '/' + kTraceFile; }
std::string RankPath(const std::string& folder, const JobMember& member) { return folder + "/rank-" + member.rank; }

bool IsAnotherUsers(const std::string& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && status.st_uid != geteuid() && access(folder.c_str(), X_OK) != 0;
}

bool HasId(const std::string& folder, const Run& run) {
  const auto label = ReadTraceLabel(folder);
  return label && label->run_id == run.id;
}

// A rank's file names the process that stood for the rank. If that has ended and was another, so has its run.
bool EnterRank(const std::string& folder, const JobMember& member) {
  const std::string path = RankPath(folder, member);
  if (PublishFile(path, member.process) || errno != EEXIST) return true;
  const std::string process = ReadSmallFile(path);
  return process == member.process || IsRunningHere(process);
}

// Of the siblings with the job's id, only the newest can be of this run, unless this rank has entered one already.
// Returns the one to use, or else nothing and the first number that has no label.
std::pair<std::string, uint32_t> JoinJob(const Run& run, const JobMember& member) {
  std::string newest;
  std::pair<int64_t, int64_t> newest_time;
  uint32_t number = 1;
  for (struct stat label{}; number <= kMaxSiblings; ++number) {
    const std::string folder = Sibling(run, number);
    if (stat(LabelPath(folder).c_str(), &label) != 0 && !IsAnotherUsers(folder)) break;
    if (!HasId(folder, run)) continue;
    if (ReadSmallFile(RankPath(folder, member)) == member.process) return {folder, number};
    if (const std::pair<int64_t, int64_t> time(label.st_mtim.tv_sec, label.st_mtim.tv_nsec); time >= newest_time) {
      newest = folder;
      newest_time = time;
    }
  }
  const bool recent = member.restarted() || member.start_seconds - newest_time.first < kLatestRankSeconds;
  return {!newest.empty() && recent && EnterRank(newest, member) ? newest : "", number};
}

}  // namespace

std::optional<TraceLabel> ReadTraceLabel(const std::string& folder) {
  const std::string text = ReadSmallFile(LabelPath(folder));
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
  for (size_t slash = run.folder.find('/', 1); slash != std::string::npos; slash = run.folder.find('/', slash + 1)) {
    MakeFolder(run.folder.substr(0, slash), 0777);
  }
  auto [folder, number] = run.member ? JoinJob(run, *run.member) : std::pair<std::string, uint32_t>("", 1);
  if (!folder.empty()) return folder;
  const std::string label = std::string(kTraceFile) + ' ' + std::to_string(kFormatVersion) + "\nrun " + run.id + '\n';
  for (; number <= kMaxSiblings; ++number) {
    folder = Sibling(run, number);
    const bool made = MakeFolder(folder);
    if (!made && errno != EEXIST) return {};
    if (struct stat status{}; stat(LabelPath(folder).c_str(), &status) != 0) {
      // Another user's trace is closed to us, but it is still a reason to step aside and not to fail.
      if (errno == EACCES && !made) continue;
      if (!PublishFile(LabelPath(folder), label) && errno != EEXIST) return {};
    }
    if (HasId(folder, run) && (!run.member || EnterRank(folder, *run.member))) return folder;
    // A name that we made and cannot read back: the next would fare no better.
    if (errno = EIO; made && !ReadTraceLabel(folder)) return {};
  }
  errno = EEXIST;
  return {};
}

void WithdrawRank(const std::string& folder, const Run& run) {
  if (run.member) unlink(RankPath(folder, *run.member).c_str());
}

}  // namespace culprit::protocol
