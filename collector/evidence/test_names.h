// The tests in which something happened, each once and in the order in which they came.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "collector/symbols/sites.h"

namespace culprit {

class TestNames {
 public:
  static const std::string& Of(const CallRef& call, Sites& sites) {
    return call.test != nullptr ? *call.test : sites.Of(call).test;
  }

  void Add(const CallRef& call, Sites& sites) {
    const std::string& test = Of(call, sites);
    if (!test.empty() && known_.insert(test).second) names_.push_back(test);
  }

  [[nodiscard]] const std::vector<std::string>& list() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_set<std::string> known_;
};

}  // namespace culprit
