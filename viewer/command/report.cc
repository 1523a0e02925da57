// culprit report
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "collector/report/text.h"
#include "viewer/command/command.h"
#include "viewer/command/review.h"
#include "viewer/input/save_file.h"

namespace culprit {
namespace {

class ReportCommand final : public Command {
 public:
  Usage Describe() override {
    Usage usage{
        "report",
        "Show the findings of finished, killed or still growing traces.",
        {"TRACE", "A trace folder, or a suite's folder of traces. Several are judged as one run.", 1, -1},
        {{"-o,--output", "FILE",
          "Write here, not to standard output. The extension picks the format, unless --format does.", Store(file_)}},
        {{"Look at a trace again, with notes and whole stacks", "culprit report trace --notes --verbose"},
         {"Judge the traces of several nodes as one job", "culprit report node1 node2 --fail-on error"},
         {"Accept today's findings, so that only new ones fail",
          "culprit report trace --write-baseline culprit-baseline.json"},
         {"Feed a script", "culprit report trace --format json"}}};
    review_.AddOptions(usage.options);
    usage.options.push_back(
        {"--suite-only", "",
         "Fail only on what no single test of a suite can judge: no CUDA at all, and unused suppressions.",
         Set(suite_only_)});
    usage.options.push_back(debug_log().Describe());
    return usage;
  }

  int Run(const std::vector<std::string>& traces) override {
    review_.Prepare(suite_only_ ? Scope::kSuite : Scope::kRun);
    const std::vector<Output> outputs = Outputs();
    Verdict verdict = review_.Examine(traces, nullptr);
    for (const Output& output : outputs) {
      const std::unique_ptr<Renderer> renderer = output.format->make();
      if (Observer* observer = renderer->Observe(verdict.report)) verdict = review_.Examine(traces, observer);
      if (output.file.empty() || output.file == kStandardOutput) {
        std::cout << review_.Render(*renderer, verdict, STDOUT_FILENO);
      } else {
        SaveFile(output.file, review_.Render(*renderer, verdict, -1));
      }
    }
    std::cout << review_.Adopt(verdict);
    return verdict.failed ? kExitGateFailed : 0;
  }

 private:
  // One output goes to -o or standard output: the one that names no file, or else the text report.
  [[nodiscard]] std::vector<Output> Outputs() const {
    std::vector<Output> outputs = review_.outputs();
    const auto unplaced = std::ranges::count_if(outputs, [](const Output& output) { return output.file.empty(); });
    if (unplaced > 1) throw Problem("several formats need a file each, as in --format json=report.json");
    const bool to_file = !file_.empty() && file_ != kStandardOutput;
    const auto printed = std::ranges::count(outputs, kStandardOutput, &Output::file) +
                         (unplaced == 1 && !to_file ? 1 : 0) + (review_.prints_suppressions() ? 1 : 0) +
                         (review_.prints_baseline() ? 1 : 0);
    if (printed > 1) {
      throw Problem(review_.prints_suppressions()
                        ? "--gen-suppressions takes standard output; name a file for the report"
                        : "only one output can go to standard output");
    }
    if (unplaced == 0 && (to_file || printed == 0)) outputs.push_back({&FormatOfFile(file_), {}});
    for (Output& output : outputs) {
      if (output.file.empty() && to_file) output.file = file_;
    }
    if (to_file) CheckWritable(file_);
    return outputs;
  }

  Review review_;
  std::string file_;
  bool suite_only_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace culprit
