#include "collector/follow/launched_command.h"

#include <unistd.h>

#include <set>

#include "collector/ingest/notes.pb.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"

namespace culprit {
namespace {

constexpr std::string_view kCommandPrefix = "command-";

}  // namespace

void StoreCommand(const fs::path& trace, const LaunchedCommand& command) {
  pb::Command stored;
  stored.mutable_words()->Add(command.words.begin(), command.words.end());
  if (command.status) stored.set_status(*command.status);
  ReplaceFile(trace / Format("{}{}-{}", kCommandPrefix, protocol::HostName(), getpid()), stored.SerializeAsString());
}

void AddCommands(const fs::path& trace, std::vector<LaunchedCommand>& commands) {
  constexpr size_t kMaxCommandBytes = size_t{4} << 20;
  std::set<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(trace, error)) {
    if (entry.path().filename().string().starts_with(kCommandPrefix)) files.insert(entry.path());
  }
  for (const fs::path& file : files) {
    pb::Command stored;
    if (!stored.ParseFromString(ReadFile(file, kMaxCommandBytes).value_or("")) || stored.words().empty()) continue;
    LaunchedCommand& command = commands.emplace_back(LaunchedCommand{{stored.words().begin(), stored.words().end()}});
    if (stored.has_status()) command.status = stored.status();
  }
}

}  // namespace culprit
