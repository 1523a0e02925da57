// Finds the few suppressions that can match a finding, so that thousands of each cost no more than their sum.
#pragma once

#include <array>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "viewer/gate/suppression.h"

namespace culprit {

// For each field, the texts of a finding that its globs are held against.
using Subjects = std::array<std::vector<std::string>, Suppression::kFieldNames.size()>;

// A glob can only match a text that starts with what precedes its first wildcard. Each suppression is filed under those
// beginnings, for the one of its fields in which it shares them with the fewest others.
class SuppressionIndex {
 public:
  explicit SuppressionIndex(const std::vector<Suppression>& suppressions);

  // Their indices. All that match are among them.
  [[nodiscard]] std::set<size_t> Candidates(const Subjects& subjects) const;

 private:
  struct Field {
    std::unordered_map<std::string, std::vector<size_t>> by_beginning;
    std::set<size_t> lengths;  // of the beginnings
  };
  std::array<Field, Suppression::kFieldNames.size()> fields_;
};

}  // namespace culprit
