// The tests in which something happened, each once and in the order in which they came.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "collector/symbols/sites.h"

namespace culprit {

class TestNames {
 public:
  void Add(const Site& site) {
    if (!site.test.empty() && known_.insert(site.test).second) names_.push_back(site.test);
  }

  [[nodiscard]] const std::vector<std::string>& list() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_set<std::string> known_;
};

}  // namespace culprit
