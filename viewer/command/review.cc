#include "viewer/command/review.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "collector/follow/analyze.h"
#include "collector/report/text.h"
#include "viewer/gate/baseline.h"
#include "viewer/gate/suite.h"
#include "viewer/input/project.h"
#include "viewer/input/save_file.h"
#include "viewer/terminal/diagnostics.h"
#include "viewer/terminal/progress.h"
#include "viewer/wording/phrases.h"
#include "viewer/wording/report_words.h"

namespace culprit {

void Review::AddOptions(std::vector<Option>& options) {
  const auto add_outputs = [this](const std::string& list) {
    for (Output& output : ParseOutputs(list)) outputs_.push_back(std::move(output));
  };
  options.insert(
      options.end(),
      {{"--format", "FORMAT[=FILE]", Format("One of {}. Repeat it for several.", Join(FormatNames(), ", ")),
        add_outputs, FormatNames()},
       {"--notes", "", "Show notes too.", Set(presentation_.notes)},
       {"-v,--verbose", "", "Show every finding in full, with its whole stack.", Set(presentation_.verbose)}});
  rule_options_.AddGateOptions(options);
  options.insert(
      options.end(),
      {{"--baseline", "FILE", "Fail only on findings that this baseline does not have.", Store(baseline_)},
       {"--write-baseline", "FILE", "Accept today's findings: write them to this baseline, and do not fail on them.",
        Store(new_baseline_)},
       {"--gen-suppressions", "[=FILE]",
        "Print suppressions for the findings that fail, or add them to this settings file.",
        [this](const std::string& file) { new_suppressions_ = file == kStandardOutput ? "" : file; }}});
  rule_options_.AddSettingsOptions(options);
}

void Review::Prepare(Scope scope) {
  if (scope == Scope::kTest && (!new_baseline_.empty() || (new_suppressions_ && !prints_suppressions()))) {
    throw Problem("one test cannot write a suite's baseline or suppressions; use `culprit report SUITE` afterwards");
  }
  rules_ = {rule_options_.Resolve(!baseline_.empty(), scope != Scope::kRun), {}, scope};
  Settings& settings = rules_.settings;
  if (!baseline_.empty()) settings.baseline = baseline_;
  if (!new_baseline_.empty()) {
    settings.baseline = new_baseline_;
  } else if (!settings.baseline.empty()) {
    rules_.baseline = ReadBaseline(settings.baseline).findings;
  }
  std::vector<fs::path> files = {new_baseline_, new_suppressions_.value_or("")};
  for (const Output& output : outputs_) files.push_back(output.file);
  if (std::ranges::count(files, kStandardOutput) > 1) throw Problem("only one output can go to standard output");
  for (const fs::path& file : files) {
    if (!file.empty()) CheckWritable(file);
  }
}

Verdict Review::Judge(Report report) const {
  NameTests(report);
  report = Worded(std::move(report));
  if (new_baseline_.empty() || !WhyNoBaseline(report, program_status_).empty())
    return culprit::Judge(std::move(report), rules_);
  Rules accepting = rules_;
  accepting.baseline = report.findings;
  return culprit::Judge(std::move(report), accepting);
}

Verdict Review::Examine(const std::vector<std::string>& traces, Observer* observer) const {
  const Progress progress("reading " + Sample(traces, 1));
  return Judge(Analyze(ExpandSuites(traces), analysis(), observer));
}

std::string Review::Render(Renderer& renderer, const Verdict& verdict, int fd) const {
  const Progress progress("writing the report");
  Presentation presentation = presentation_;
  if (fd >= 0) presentation.screen = ScreenOf(fd);
  std::ostringstream out;
  renderer.Write(verdict, presentation, out);
  return std::move(out).str();
}

std::string Review::Adopt(const Verdict& verdict) const {
  if (!new_baseline_.empty()) {
    const std::string obstacle = WhyNoBaseline(verdict.report, program_status_);
    if (!obstacle.empty()) throw Problem("no baseline was written, because " + obstacle);
    SaveFile(new_baseline_, BaselineText(verdict, rules_.settings.fail_on));
    if (new_baseline_ != kStandardOutput) LogNotice("wrote " + new_baseline_);
  }
  if (!new_suppressions_) return {};
  std::string text = SuppressionsText(verdict);
  if (text.empty()) LogNotice("there is nothing to suppress");
  if (text.empty() || new_suppressions_->empty()) return text;
  const fs::path file = *new_suppressions_;
  std::string settings = fs::exists(file) ? ReadProjectFile(file) : "";
  if (!settings.empty() && !settings.ends_with('\n')) settings += '\n';
  settings += text;
  ParseSettings(settings, file);  // never leave a file that cannot be read
  SaveFile(file, settings);
  LogNotice(Format("added suppressions to {}; put in your own reasons", file.string()));
  return {};
}

}  // namespace culprit
