#include "viewer/gate/fail_on.h"

#include <algorithm>

#include "collector/report/text.h"
#include "viewer/input/spelling.h"
#include "viewer/input/values.h"

namespace culprit {

void FailOn::Add(std::string_view list) {
  std::vector<std::string_view> heads(kKindNames.begin(), kKindNames.end());
  heads.insert(heads.end(), kSeverityNames.begin(), kSeverityNames.end());
  const std::vector<std::string> items = SplitList(list);
  // An unset shell variable must not switch the gate off.
  if (items.empty()) throw Problem("the list is empty; name kinds or severities, as in leak,error");

  for (const std::string& item : items) {
    const size_t colon = item.find(':');
    const size_t head = LookUp(item.substr(0, colon), heads, "kind or severity");
    Rule rule{Severity::kWarning};
    if (head < kKindNames.size()) {
      rule.kind = static_cast<Kind>(head);
    } else {
      rule.least = static_cast<Severity>(head - kKindNames.size());
    }
    if (colon != std::string::npos) {
      if (rule.kind != Kind::kLeak && rule.kind != Kind::kGrowth) {
        throw Problem(Format("'{}': only leak and growth take a resource", item));
      }
      rule.resource = kResourceNames[LookUp(item.substr(colon + 1), kResourceNames, "resource")];
    }
    const std::string word = std::string(heads[head]) + (rule.resource.empty() ? "" : ":") + rule.resource;
    if (std::ranges::find(words_, word) != words_.end()) continue;
    words_.push_back(word);
    rules_.push_back(std::move(rule));
  }
}

bool FailOn::Matches(const Finding& finding) const {
  // A fault takes the kind of its cause where that is known.
  const bool faulted = finding.facts.has_fault() || finding.facts.has_consequence();
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    const bool of_kind =
        rule.kind.value_or(finding.kind) == finding.kind || (faulted && rule.kind == Kind::kDeviceFault);
    return finding.severity >= rule.least && of_kind && (rule.resource.empty() || rule.resource == finding.resource);
  });
}

bool FailOn::IsWeakenedBy(const Caveat& caveat) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return !caveat.blinds ||
           (rule.kind.value_or(*caveat.blinds) == *caveat.blinds && HighestSeverity(*caveat.blinds) >= rule.least);
  });
}

std::vector<std::string> FailOn::Vocabulary() {
  std::vector<std::string> words(kSeverityNames.rbegin(), kSeverityNames.rend());
  words.insert(words.end(), kKindNames.begin(), kKindNames.end());
  for (const std::string_view resource : kResourceNames) words.push_back(Format("leak:{}", resource));
  return words;
}

}  // namespace culprit
