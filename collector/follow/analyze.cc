#include "collector/follow/analyze.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <set>
#include <thread>

#include "collector/analysis/analysis.h"
#include "collector/follow/follower.h"
#include "collector/follow/launched_command.h"
#include "collector/follow/untraced.h"
#include "collector/ingest/liveness.h"
#include "shim/protocol/announcement.h"

namespace culprit {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{100};

struct Sighting {
  fs::path folder;
  pb::Process identity;
  std::unique_ptr<FollowedProcess> running;
};

std::vector<fs::path> Distinct(const std::vector<fs::path>& traces) {
  std::vector<fs::path> distinct;
  std::set<fs::path> seen;
  for (const fs::path& trace : traces) {
    if (seen.insert(fs::canonical(trace)).second) distinct.push_back(trace);
  }
  return distinct;
}

// Every running process is looked at before any is analysed, so that one pause serves them all.
std::vector<Sighting> Sight(const std::vector<fs::path>& traces, const Following& following) {
  std::vector<Sighting> sightings;
  for (const fs::path& trace : traces) {
    for (const fs::path& folder : ProcessFolders(trace)) {
      Sighting sighting{folder, ReadIdentity(folder)};
      if (IsRunning(folder, sighting.identity)) {
        sighting.running = std::make_unique<FollowedProcess>(folder, sighting.identity, following, sightings.size());
      }
      sightings.push_back(std::move(sighting));
    }
  }
  return sightings;
}

// Between two of its processes a job has none that is running, but its launcher still listens.
bool HasLiveLauncher(const std::vector<Sighting>& sightings) {
  std::set<std::string> names;
  for (const Sighting& sighting : sightings) {
    if (sighting.identity.launcher().empty() || !IsOfThisMachine(sighting.identity)) continue;
    names.insert('@' + protocol::LauncherSocketName(sighting.identity.launcher()));
  }
  if (names.empty()) return false;
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    if (names.contains(line.substr(line.rfind(' ') + 1))) return true;
  }
  return false;
}

// One process at a time, as an observer expects them.
Report FollowOne(Sighting sighting, const Following& following, size_t index) {
  bool undecided = sighting.running != nullptr;
  Follower follower({.on_turn = [&](const FollowedProcess& process, bool) { undecided = process.NeedsLongerWatch(); }});
  follower.Add(undecided ? std::move(sighting.running)
                         : std::make_unique<FollowedProcess>(sighting.folder, sighting.identity, following, index));
  follower.FollowWhile([&] { return undecided; },
                       [&] {
                         if (undecided) std::this_thread::sleep_for(kWatchInterval);
                       });
  return std::move(follower.Finish().front());
}

}  // namespace

Report Analyze(const std::vector<fs::path>& traces, const AnalysisOptions& options, Observer* observer) {
  std::ranges::for_each(traces, CheckTrace);
  const std::vector<fs::path> distinct = Distinct(traces);
  SymbolStore symbols;
  for (const fs::path& trace : distinct) symbols.Load(trace);
  const Following following{options, symbols, nullptr, observer};
  std::vector<Sighting> sightings = Sight(distinct, following);
  const bool unfinished = HasLiveLauncher(sightings);
  Merger parts;
  for (size_t index = 0; index < sightings.size(); ++index)
    parts.Add(FollowOne(std::move(sightings[index]), following, index));
  Report report = AssembleReport(distinct, std::move(parts));
  for (const fs::path& trace : distinct) {
    AddUntracedCaveats(trace, report.caveats);
    AddCommands(trace, report.commands);
  }
  if (unfinished && std::ranges::count(report.caveats, Caveat::Type::kStillRunning, &Caveat::type) == 0) {
    report.caveats.push_back({Caveat::Type::kStillRunning, "the traced command"});
  }
  return report;
}

}  // namespace culprit
