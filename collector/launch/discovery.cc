#include "collector/launch/discovery.h"

#include "collector/ingest/lane_reader.h"
#include "collector/report/wording.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/run.h"

namespace culprit {
namespace {

// On some file systems, changes that are this close share a time stamp.
constexpr uint64_t kTimeStampGrainNs = 2'000'000'000;

// From the first definition alone; the others can be megabytes.
pb::Process ReadIdentity(const fs::path& folder) {
  std::vector<std::string> damage;
  LaneReader reader(folder, protocol::kDefinitionsLane, /*compact=*/false, damage);
  const RawRecord* record = reader.Peek();
  pb::Process identity;
  if (record == nullptr || record->kind != pb::Record::kProcess) return {};
  return identity.ParseFromString(std::string(record->body)) ? identity : pb::Process();
}

}  // namespace

std::vector<Discovery::Found> Discovery::Poll() {
  std::error_code ignored;
  const uint64_t now = protocol::ClockNs();
  const fs::file_time_type changed = fs::last_write_time(trace_, ignored);
  if (std::exchange(changed_, changed) != changed) changed_seen_ns_ = now;
  if (listed_ns_ > changed_seen_ns_ + kTimeStampGrainNs && nameless_.empty()) return {};
  listed_ns_ = now;
  return List(protocol::HostName() + '-');
}

std::vector<Discovery::Found> Discovery::Rest(uint32_t program) {
  std::vector<Found> found = List("");
  // These had no room to say who they are. If they were ours, their losses must show.
  const std::string programs = Format("{}-{}-", protocol::HostName(), program);
  for (const fs::path& folder : nameless_) {
    if (!shared_ || folder.filename().string().starts_with(programs)) found.push_back({folder, {}});
  }
  return found;
}

std::vector<Discovery::Found> Discovery::List(const std::string& prefix) {
  std::vector<Found> found;
  nameless_.clear();
  for (const fs::path& folder : ProcessFolders(trace_)) {
    if (!folder.filename().string().starts_with(prefix) || known_.contains(folder)) continue;
    pb::Process identity = ReadIdentity(folder);
    if (!identity.has_pid()) {
      nameless_.push_back(folder);
      continue;
    }
    known_.insert(folder);
    if (identity.launcher() == launcher_) {
      found.push_back({folder, std::move(identity)});
    } else {
      shared_ = true;
    }
  }
  return found;
}

}  // namespace culprit
