// culprit report
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <optional>

#include "collector/report/wording.h"
#include "viewer/command/command.h"
#include "viewer/command/review.h"

namespace culprit {
namespace {

class ReportCommand final : public Command {
 public:
  Usage Describe() override {
    Usage usage{
        "report",
        "Show the findings of finished, killed or still growing traces.",
        {"TRACE", "A trace folder. Several are judged as one run.", 1, -1},
        {{"-o,--output", "FILE",
          "Write here, not to standard output. The extension picks the format, unless --format does.", Store(file_)}},
        {{"Look at a trace again, with notes and whole stacks", "culprit report trace --notes --verbose"},
         {"Judge the traces of several nodes as one job", "culprit report node1 node2 --fail-on error"},
         {"Feed a script", "culprit report trace --format json"}}};
    review_.AddOptions(usage.options);
    return usage;
  }

  int Run(const std::vector<std::string>& traces) override {
    std::optional<Verdict> verdict;
    for (const Output& output : Outputs()) {
      const std::unique_ptr<Renderer> renderer = output.format->make();
      if (!verdict || renderer->observer() != nullptr) verdict = review_.Examine(traces, renderer->observer());
      if (output.file.empty()) {
        std::cout << review_.Render(*renderer, *verdict, STDOUT_FILENO);
      } else {
        SaveFile(output.file, review_.Render(*renderer, *verdict, -1));
      }
    }
    return verdict && verdict->failed ? kExitGateFailed : 0;
  }

 private:
  // Exactly one output goes to -o or standard output: the one that names no file, or else the text report.
  [[nodiscard]] std::vector<Output> Outputs() const {
    std::vector<Output> outputs = review_.outputs();
    const auto unplaced = std::ranges::count_if(outputs, [](const Output& output) { return output.file.empty(); });
    if (unplaced > 1) throw Problem("several formats need a file each, as in --format json=report.json");
    if (unplaced == 0) outputs.push_back({&FormatOfFile(file_), {}});
    for (Output& output : outputs) {
      if (output.file.empty() && file_ != "-") output.file = file_;
      if (!output.file.empty()) CheckWritable(output.file);
    }
    return outputs;
  }

  Review review_;
  std::string file_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace culprit
