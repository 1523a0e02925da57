// Which findings fail a job.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/report/report.h"

namespace culprit {

class FailOn {
 public:
  // Kinds, KIND:RESOURCE and severities, separated by commas. Throws Problem.
  void Add(std::string_view list);

  [[nodiscard]] bool Matches(const Finding& finding) const;

  // Whether the caveat may hide a finding that would match.
  [[nodiscard]] bool IsWeakenedBy(const Caveat& caveat) const;

  [[nodiscard]] bool empty() const { return rules_.empty(); }
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }

  // Every word that Add takes.
  static std::vector<std::string> Vocabulary();

 private:
  struct Rule {
    Severity least;
    std::optional<Kind> kind;
    std::string resource;
  };

  std::vector<Rule> rules_;
  std::vector<std::string> words_;
};

}  // namespace culprit
