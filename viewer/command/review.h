// What `run` and `report` share: the options that shape the verdict, and the files made from it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer/command/command.h"
#include "viewer/command/rule_options.h"
#include "viewer/format/output.h"
#include "viewer/gate/judge.h"
#include "viewer/input/save_file.h"

namespace culprit {

class Review {
 public:
  void AddOptions(std::vector<Option>& options);

  // Reads the settings and the baseline, and checks that the outputs can be written, so that a mistake shows before a
  // long run and not after it. Throws Problem.
  void Prepare(Scope scope);

  [[nodiscard]] const AnalysisOptions& analysis() const { return rules_.settings.analysis; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  // Whether anything rests on having seen the whole run.
  [[nodiscard]] bool gates() const { return !rules_.settings.fail_on.empty() || !new_baseline_.empty(); }

  void NoteProgramStatus(int status) { program_status_ = status; }

  [[nodiscard]] Verdict Judge(Report report) const;

  // Analyses traces or suites, and judges the result.
  [[nodiscard]] Verdict Examine(const std::vector<std::string>& traces, Observer* observer) const;

  // `fd` is where the text will go, or -1 for a file.
  [[nodiscard]] std::string Render(Renderer& renderer, const Verdict& verdict, int fd) const;

  [[nodiscard]] bool prints_baseline() const { return new_baseline_ == kStandardOutput; }

  // Whether Adopt will return suppressions to print.
  [[nodiscard]] bool prints_suppressions() const { return new_suppressions_ && new_suppressions_->empty(); }

  // Writes the baseline and the suppressions that were asked for. Returns the suppressions that go to no file.
  [[nodiscard]] std::string Adopt(const Verdict& verdict) const;

 private:
  RuleOptions rule_options_;
  std::string baseline_;
  std::string new_baseline_;
  std::optional<std::string> new_suppressions_;
  Presentation presentation_;
  std::vector<Output> outputs_;
  Rules rules_;
  int program_status_ = 0;
};

}  // namespace culprit
