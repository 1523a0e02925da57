// Finds the processes that one launcher started, in a trace that hundreds of other ranks' launchers may share.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "collector/ingest/files.h"
#include "shim/protocol/trace.pb.h"

namespace culprit {

class Discovery {
 public:
  struct Found {
    fs::path folder;
    pb::Process identity;
  };

  Discovery(fs::path trace, std::string launcher) : trace_(std::move(trace)), launcher_(std::move(launcher)) {}

  // Those of this host that are new. While nothing changes, this costs one stat.
  std::vector<Found> Poll();

  // All that Poll has not given, once the program with this pid has ended.
  std::vector<Found> Rest(uint32_t program);

 private:
  std::vector<Found> List(const std::string& prefix);

  fs::path trace_;
  std::string launcher_;
  std::set<fs::path> known_;
  std::vector<fs::path> nameless_;  // have not said who they are
  bool shared_ = false;
  fs::file_time_type changed_;
  uint64_t changed_seen_ns_ = 0;
  uint64_t listed_ns_ = 0;
};

}  // namespace culprit
