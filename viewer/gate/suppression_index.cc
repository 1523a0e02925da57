#include "viewer/gate/suppression_index.h"

#include <algorithm>
#include <cstdint>

#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

std::string Beginning(const std::string& glob) { return glob.substr(0, glob.find_first_of("*?[\\")); }

}  // namespace

SuppressionIndex::SuppressionIndex(const std::vector<Suppression>& suppressions) {
  std::array<std::unordered_map<std::string, size_t>, Suppression::kFieldNames.size()> uses;
  for (const Suppression& suppression : suppressions) {
    for (size_t field = 0; field < fields_.size(); ++field) {
      for (const std::string& glob : suppression.globs[field]) ++uses[field][Beginning(glob)];
    }
  }
  for (size_t index = 0; index < suppressions.size(); ++index) {
    const auto& globs = suppressions[index].globs;
    std::array<size_t, Suppression::kFieldNames.size()> crowds{};
    for (size_t field = 0; field < fields_.size(); ++field) {
      if (globs[field].empty()) crowds[field] = SIZE_MAX;
      for (const std::string& glob : globs[field])
        crowds[field] = std::max(crowds[field], uses[field][Beginning(glob)]);
    }
    const auto best = static_cast<size_t>(std::ranges::min_element(crowds) - crowds.begin());
    for (const std::string& glob : globs[best]) {
      fields_[best].by_beginning[Beginning(glob)].push_back(index);
      fields_[best].lengths.insert(Beginning(glob).size());
    }
  }
}

std::set<size_t> SuppressionIndex::Candidates(const Subjects& subjects) const {
  std::set<size_t> candidates;
  const auto look_up = [&](const Field& field, const std::string& text) {
    for (const size_t length : field.lengths) {
      if (length > text.size()) break;
      const auto found = field.by_beginning.find(text.substr(0, length));
      if (found != field.by_beginning.end()) candidates.insert(found->second.begin(), found->second.end());
    }
  };
  for (size_t field = 0; field < fields_.size(); ++field) {
    if (fields_[field].lengths.empty()) continue;
    for (const std::string& text : subjects[field]) {
      look_up(fields_[field], text);
      if (const std::string printable = Printable(text); printable != text) look_up(fields_[field], printable);
    }
  }
  return candidates;
}

}  // namespace culprit
