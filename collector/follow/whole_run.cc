#include "collector/follow/whole_run.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "collector/ingest/process_reader.h"

namespace culprit {
namespace {

template <typename Item>
void AddMissing(const std::vector<Item>& more, std::vector<Item>& items) {
  for (const Item& item : more) {
    if (std::ranges::find(items, item) == items.end()) items.push_back(item);
  }
}

}  // namespace

void AddEarlierFindings(Report earlier, Report& later) {
  const auto key = [](const Finding& finding) { return std::tuple(finding.kind, finding.api, finding.site_key); };
  std::map<std::tuple<Kind, std::string, std::string>, size_t> known;
  for (size_t i = 0; i < later.findings.size(); ++i) known[key(later.findings[i])] = i;
  for (Finding& finding : earlier.findings) {
    if (finding.kind == Kind::kLeak || finding.kind == Kind::kGrowth || finding.kind == Kind::kHang) continue;
    const auto found = known.find(key(finding));
    if (found == known.end()) {
      later.findings.push_back(std::move(finding));
    } else if (finding.severity > later.findings[found->second].severity) {
      later.findings[found->second] = std::move(finding);
    }
  }
  AddMissing(earlier.checked_ranges, later.checked_ranges);
}

Report AsStored(StoredReport stored) {
  stored.report.processes.front().rotated = true;
  stored.report.remarks.push_back({Remark::Type::kStoredFindings});
  return std::move(stored.report);
}

Report WithStoredFindings(StoredReport stored, Report kept, const AnalysisOptions& options) {
  const auto unasked = [&](const std::string& range) {
    return std::ranges::count(options.no_sync_ranges, range, &NoSyncRange::name) == 0;
  };
  std::erase_if(stored.report.checked_ranges, unasked);
  if (options.no_sync_ranges.empty()) {
    std::erase_if(stored.report.findings, [](const Finding& finding) { return finding.kind == Kind::kForbiddenSync; });
  }
  for (Caveat& caveat : kept.caveats) {
    if (caveat.type == Caveat::Type::kRotated) caveat.type = Caveat::Type::kStoredWithOtherOptions;
  }
  AddMissing(stored.report.caveats, kept.caveats);
  AddEarlierFindings(std::move(stored.report), kept);
  return kept;
}

uint64_t CountKeptCalls(const fs::path& folder) {
  class IgnoreCalls : public CallSink {
    void OnEnter(const Call& /*call*/) override {}
    void OnExit(const Call& /*call*/) override {}
  } sink;
  ProcessReader reader(folder, /*compact=*/false);
  reader.Read(sink, UINT64_MAX, UINT64_MAX);
  return reader.calls();
}

}  // namespace culprit
