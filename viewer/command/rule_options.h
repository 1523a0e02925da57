// The options that find a project's settings and override them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer/command/command.h"
#include "viewer/gate/settings.h"

namespace culprit {

class RuleOptions {
 public:
  // Those that change what the analysis sees.
  void AddSettingsOptions(std::vector<Option>& options);

  // Those that decide whether a job fails.
  void AddGateOptions(std::vector<Option>& options);

  // Where nothing says what fails, new warnings and errors do against a baseline, and errors in a suite. Throws
  // Problem.
  [[nodiscard]] Settings Resolve(bool against_baseline = false, bool in_suite = false) const;

 private:
  std::string config_;
  bool no_config_ = false;
  std::vector<std::string> own_;
  FailOn fail_on_;
  bool never_fail_ = false;
  std::vector<std::string> no_sync_;
  uint64_t warm_up_ = 0;
};

}  // namespace culprit
