// What `run` and `report` share: the options that shape the analysis, the verdict and the outputs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "collector/analysis/options.h"
#include "viewer/command/command.h"
#include "viewer/format/output.h"
#include "viewer/gate/fail_on.h"

namespace culprit {

class Review {
 public:
  void AddOptions(std::vector<Option>& options);

  [[nodiscard]] const AnalysisOptions& analysis() const { return analysis_; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  [[nodiscard]] Verdict Judge(Report report) const;

  // Analyses the traces and judges the result.
  [[nodiscard]] Verdict Examine(const std::vector<std::string>& traces, Observer* observer) const;

  // `fd` is where the text will go, or -1 for a file.
  [[nodiscard]] std::string Render(Renderer& renderer, const Verdict& verdict, int fd) const;

 private:
  AnalysisOptions analysis_;
  FailOn fail_on_;
  Presentation presentation_;
  std::vector<Output> outputs_;
};

}  // namespace culprit
