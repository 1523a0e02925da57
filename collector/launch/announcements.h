// The launcher's end of shim/protocol/announcement.h: which processes have begun to use CUDA, and how they ended.
//
// A process that leaves by a raw system call, as every Go program does, writes no last record, and its status goes to
// its own parent. But the connection gives the launcher a pidfd of it, which keeps the status since Linux 6.16.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collector/ingest/files.h"

namespace culprit {

struct Announced {
  pid_t pid = 0;  // in the launcher's namespace
  int error = 0;  // why it cannot write
  fs::path folder;
};

class Announcements {
 public:
  // Listens. If that fails, the debug log says so and nothing is ever received.
  explicit Announcements(std::string launcher);
  ~Announcements();
  Announcements(const Announcements&) = delete;
  Announcements& operator=(const Announcements&) = delete;

  // Those that have come since the last call.
  std::vector<Announced> Receive();

  // These two are of the process that announced a folder of this name, and give nothing where that is not known.
  [[nodiscard]] std::optional<bool> IsAlive(const fs::path& folder) const;
  [[nodiscard]] std::optional<int> WaitStatus(const fs::path& folder) const;

  void Forget(const fs::path& folder);

 private:
  std::optional<Announced> Parse(int connection, const std::string& message);

  std::string launcher_;
  int socket_ = -1;
  std::vector<int> silent_;            // connections whose message has not come yet
  std::map<std::string, int> pidfds_;  // by the folder's name
};

}  // namespace culprit
