// culprit diff
#include <unistd.h>

#include <array>
#include <iostream>

#include "collector/follow/analyze.h"
#include "collector/report/text.h"
#include "viewer/command/command.h"
#include "viewer/command/rule_options.h"
#include "viewer/gate/baseline.h"
#include "viewer/gate/suite.h"
#include "viewer/input/spelling.h"
#include "viewer/render/difference.h"
#include "viewer/terminal/progress.h"
#include "viewer/wording/report_words.h"

namespace culprit {
namespace {

constexpr std::array<std::string_view, 2> kForms = {"text", "json"};

Report Load(const std::string& path, const AnalysisOptions& analysis) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) return ReadBaseline(path);
  const Progress progress("reading " + path);
  Report report = Worded(Analyze(ExpandSuites({path}), analysis));
  NameTests(report);
  return report;
}

class DiffCommand final : public Command {
 public:
  Usage Describe() override {
    Usage usage{"diff",
                "Show what is new, what was fixed, and the change in time lost between two runs.",
                {"BEFORE AFTER", "Each a trace, a suite's folder, a baseline or a JSON report.", 2, 2},
                {{"--format",
                  "FORMAT",
                  "text or json.",
                  [this](const std::string& form) { json_ = kForms[LookUp(form, kForms, "format")] == "json"; },
                  {kForms.begin(), kForms.end()}},
                 {"--fail-on", "LIST", "Exit 86 on new findings of these kinds or severities.",
                  [this](const std::string& list) { fail_on_.Add(list); }, FailOn::Vocabulary()},
                 {"--notes", "", "Compare notes too.", Set(notes_)}},
                {{"See what a change did", "culprit diff before after"},
                 {"See how far a project has come since its baseline", "culprit diff culprit-baseline.json trace"}}};
    rule_options_.AddSettingsOptions(usage.options);
    usage.options.push_back(debug_log().Describe());
    return usage;
  }

  int Run(const std::vector<std::string>& operands) override {
    // The project's gate is about its baseline, not about these two runs.
    Settings settings = rule_options_.Resolve();
    settings.fail_on = fail_on_;
    settings.when_unused = WhenUnused::kIgnore;
    settings.required_ranges.clear();
    settings.baseline = operands[0];
    Report before = Load(operands[0], settings.analysis);
    const Difference difference = Compare(std::move(before), Load(operands[1], settings.analysis), settings,
                                          notes_ ? Severity::kNote : Severity::kWarning);
    if (json_) {
      WriteDifferenceJson(difference, std::cout);
    } else {
      Page page(std::cout, ScreenOf(STDOUT_FILENO));
      WriteDifferenceText(difference, page);
    }
    return difference.after.failed ? kExitGateFailed : 0;
  }

 private:
  RuleOptions rule_options_;
  FailOn fail_on_;
  bool json_ = false;
  bool notes_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDiffCommand() { return std::make_unique<DiffCommand>(); }

}  // namespace culprit
