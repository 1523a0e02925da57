#include "collector/follow/untraced.h"

#include <set>

#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit {

bool MarkUntraced(const fs::path& trace, uint32_t pid, const std::string& reason) {
  return ReplaceFile(trace / protocol::UntracedName(protocol::HostName(), pid), reason);
}

void AddUntracedCaveats(const fs::path& trace, std::vector<Caveat>& caveats) {
  constexpr size_t kMostNamed = 5;
  constexpr size_t kLongestReason = size_t{16} << 10;
  std::set<fs::path> marks;
  std::error_code error;
  for (fs::directory_iterator entry(trace, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().extension() == protocol::kUntracedSuffix) marks.insert(entry->path());
  }
  size_t named = 0;
  for (const fs::path& mark : marks) {
    const std::string name = mark.stem();
    Caveat& caveat = caveats.emplace_back(
        Caveat{Caveat::Type::kUntracedProcess, Format("process {}", name.substr(name.rfind('-') + 1)),
               ReadFile(mark, kLongestReason).value_or("it could not make its files, or reach culprit")});
    if (++named < kMostNamed) continue;
    caveat.count = marks.size() - named;
    return;
  }
}

}  // namespace culprit
