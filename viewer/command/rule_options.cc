#include "viewer/command/rule_options.h"

#include "collector/debug_log/debug_log.h"
#include "collector/report/text.h"
#include "viewer/input/project.h"
#include "viewer/input/spelling.h"
#include "viewer/input/values.h"

namespace culprit {

namespace fs = std::filesystem;

void RuleOptions::AddSettingsOptions(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--config", "FILE", "The settings. Default: culprit.toml in the working folder or above.", Store(config_)},
       {"--no-config", "", "Read no settings.", Set(no_config_)},
       {"--own", "PATTERN", "Count a library, package or folder as your own code. Repeat it for several.",
        Append(own_)}});
}

void RuleOptions::AddGateOptions(std::vector<Option>& options) {
  const auto add_fail_on = [this](const std::string& list) {
    never_fail_ = Normalized(list) == "none";
    if (!never_fail_) fail_on_.Add(list);
  };
  options.insert(
      options.end(),
      {{"--fail-on", "LIST", "Exit 86 on these kinds, leak:RESOURCE or severities, separated by commas; or none.",
        add_fail_on, FailOn::Vocabulary()},
       {"--no-sync", "RANGE", "Exit 86 if a call waits, or can wait, inside this NVTX range. Repeat it for several.",
        Append(no_sync_)},
       {"--warm-up", "N", "Exempt the first N rounds of each --no-sync range.",
        [this](const std::string& n) { warm_up_ = ParseNumber(n); }}});
}

Settings RuleOptions::Resolve(bool against_baseline, bool in_suite) const {
  if (no_config_ && !config_.empty()) throw Problem("--config and --no-config exclude each other");
  if (warm_up_ != 0 && no_sync_.empty()) throw Problem("--warm-up needs a --no-sync range");
  std::error_code ignored;
  const fs::path here = fs::current_path(ignored);
  const fs::path file = no_config_        ? fs::path()
                        : config_.empty() ? FindAbove(here, kSettingsName).value_or(fs::path())
                                          : fs::absolute(config_).lexically_normal();
  Settings settings = file.empty() ? Settings() : ParseSettings(ReadProjectFile(file), file);
  DebugLog(file.empty() ? "no settings file is used" : "read the settings " + file.string());
  if (settings.root.empty()) {
    // Settings may be kept outside the repository, and a build folder may be too.
    const bool by_file = !file.empty() && (FindAbove(file.parent_path(), ".git") || !FindAbove(here, ".git"));
    settings.root = ProjectRoot(by_file ? file.parent_path() : here);
  }

  AnalysisOptions& analysis = settings.analysis;
  analysis.own.insert(analysis.own.end(), own_.begin(), own_.end());
  for (const std::string& name : no_sync_) {
    std::erase_if(analysis.no_sync_ranges, [&](const NoSyncRange& range) { return range.name == name; });
    analysis.no_sync_ranges.push_back({name, warm_up_});
    settings.required_ranges.push_back(name);
  }
  if (!fail_on_.empty()) settings.fail_on = fail_on_;
  if (settings.fail_on.empty() && (against_baseline || !settings.baseline.empty())) settings.fail_on.Add("warning");
  if (settings.fail_on.empty() && in_suite) settings.fail_on.Add("error");
  if (!analysis.no_sync_ranges.empty()) settings.fail_on.Add(Name(Kind::kForbiddenSync));
  if (never_fail_) {
    settings.fail_on = {};
    if (settings.when_unused == WhenUnused::kFail) settings.when_unused = WhenUnused::kReport;
  }
  return settings;
}

}  // namespace culprit
