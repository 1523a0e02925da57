#include "viewer/gate/callers.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "viewer/gate/identity.h"

namespace culprit {
namespace {

using FunctionNames = std::vector<std::string>;

// An inlined function's name may come without its namespace.
FunctionNames Unqualified(FunctionNames functions) {
  for (std::string& function : functions) function.erase(0, function.rfind(':') + 1);
  return functions;
}

bool IsPartOf(const FunctionNames& part, const FunctionNames& whole) {
  auto next = part.begin();
  for (const std::string& name : whole) {
    if (next != part.end() && *next == name) ++next;
  }
  return next == part.end();
}

// The paths that a baseline accepts for the findings of one identity. Each can be claimed once.
class AcceptedPaths {
 public:
  void Add(const Finding& finding) {
    for (const CallerChain& chain : CallerChains(finding)) left_[chain.functions] += chain.paths;
  }

  void ClaimEqual(CallerChain& chain) {
    if (const auto found = left_.find(chain.functions); found != left_.end()) Claim(found, chain);
  }

  // Optimization drops frames, by tail calls, and so one build's chain can be part of another's.
  void ClaimSimilar(CallerChain& chain) {
    const FunctionNames names = Unqualified(chain.functions);
    for (auto entry = left_.begin(); entry != left_.end() && chain.paths != 0;) {
      const FunctionNames other = Unqualified(entry->first);
      entry = IsPartOf(names, other) || IsPartOf(other, names) ? Claim(entry, chain) : std::next(entry);
    }
  }

 private:
  using Entry = std::map<FunctionNames, uint64_t>::iterator;

  Entry Claim(Entry entry, CallerChain& chain) {
    const uint64_t claimed = std::min(entry->second, chain.paths);
    chain.paths -= claimed;
    return (entry->second -= claimed) == 0 ? left_.erase(entry) : std::next(entry);
  }

  std::map<FunctionNames, uint64_t> left_;
};

// With the site's function first.
FunctionNames WholeChain(const Finding& finding, const CallerChain& chain) {
  FunctionNames names = {DurableSite(finding.site).function};
  names.insert(names.end(), chain.functions.begin(), chain.functions.end());
  return Unqualified(std::move(names));
}

// A build without lines lacks the inlined frames, and which of its addresses belongs to which line is a guess. So its
// chain need only be part of a chain of the other build, of any finding with the same API and resource.
class ChainsOfOtherBuild {
 public:
  void Add(const Finding& finding) {
    for (const CallerChain& chain : CallerChains(finding)) {
      const auto [names, is_new] = chains_.insert(WholeChain(finding, chain));
      if (!is_new) continue;
      for (const std::string& name : *names) by_any_name_[name].push_back(&*names);
      by_first_name_[names->front()].push_back(&*names);
    }
  }

  [[nodiscard]] bool HaveOneAround(FunctionNames part) const {
    // Its site may be in a library's header, which with lines was passed over.
    part.erase(part.begin(), std::ranges::find_if(part, [&](const auto& name) { return by_any_name_.contains(name); }));
    if (part.empty()) return true;
    const auto crowd = [&](const std::string& name) { return Find(by_any_name_, name).size(); };
    return std::ranges::any_of(Find(by_any_name_, std::ranges::min(part, {}, crowd)),
                               [&](const FunctionNames* whole) { return IsPartOf(part, *whole); });
  }

  [[nodiscard]] bool HaveOneWithin(const FunctionNames& whole) const {
    return std::ranges::any_of(whole, [&](const std::string& name) {
      return std::ranges::any_of(Find(by_first_name_, name),
                                 [&](const FunctionNames* part) { return IsPartOf(*part, whole); });
    });
  }

 private:
  using Index = std::map<std::string, std::vector<const FunctionNames*>>;

  static std::span<const FunctionNames* const> Find(const Index& index, const std::string& name) {
    const auto found = index.find(name);
    return found != index.end() ? std::span(found->second) : std::span<const FunctionNames* const>();
  }

  std::set<FunctionNames> chains_;
  Index by_any_name_;
  Index by_first_name_;
};

}  // namespace

std::vector<CallerChain> CallerChains(const Finding& finding) {
  std::map<FunctionNames, CallerChain> by_functions;
  std::set<std::pair<FunctionNames, FunctionNames>> seen;
  for (const fact::CallPath& path : finding.facts.leak().callers()) {
    FunctionNames functions;
    for (const std::string& function : path.functions()) functions.push_back(DurableFunction(function));
    if (!seen.emplace(functions, FunctionNames(path.places().begin(), path.places().end())).second) continue;
    CallerChain& chain = by_functions[functions];
    chain.functions = std::move(functions);
    chain.paths += path.stands_for();
    if (!path.places().empty() && !path.places(0).empty()) chain.places.push_back(path.places(0));
  }
  std::vector<CallerChain> chains;
  chains.reserve(by_functions.size());
  for (auto& [functions, chain] : by_functions) {
    std::ranges::sort(chain.places);
    chain.places.erase(std::unique(chain.places.begin(), chain.places.end()), chain.places.end());
    chains.push_back(std::move(chain));
  }
  return chains;
}

std::vector<std::vector<CallerChain>> NewCallers(const std::vector<Finding>& before, const std::vector<Finding>& now,
                                                 const std::vector<std::optional<size_t>>& counterparts) {
  std::map<std::string, AcceptedPaths> paths;                         // by identity
  std::map<std::pair<std::string, bool>, ChainsOfOtherBuild> chains;  // by what, and whether they have lines
  for (const Finding& finding : before) {
    if (finding.facts.leak().callers().empty()) continue;
    const Identity identity(finding);
    paths[identity.Text()].Add(finding);
    chains[{identity.what, finding.site.line != 0}].Add(finding);
  }
  std::vector<std::vector<CallerChain>> unclaimed(now.size());
  std::vector<AcceptedPaths*> accepted(now.size());
  for (size_t n = 0; n < now.size(); ++n) {
    const std::optional<size_t> counterpart = counterparts[n];
    if (!counterpart || before[*counterpart].facts.leak().callers().empty()) continue;
    const Finding& earlier = before[*counterpart];
    const bool moved_out_of_library = !earlier.facts.entry_code().empty() && now[n].facts.entry_code().empty() &&
                                      DurableModule(earlier.site.module) != DurableModule(now[n].site.module);
    unclaimed[n] = CallerChains(now[n]);
    if (moved_out_of_library || (earlier.site.line == 0) != (now[n].site.line == 0)) {
      const ChainsOfOtherBuild& other = chains[{Identity(earlier).what, earlier.site.line != 0}];
      std::erase_if(unclaimed[n], [&](const CallerChain& chain) {
        const FunctionNames names = WholeChain(now[n], chain);
        return earlier.site.line != 0 ? other.HaveOneAround(names) : other.HaveOneWithin(names);
      });
      continue;
    }
    accepted[n] = &paths[Identity(earlier).Text()];
    for (CallerChain& chain : unclaimed[n]) accepted[n]->ClaimEqual(chain);
  }
  for (size_t n = 0; n < now.size(); ++n) {
    if (accepted[n] == nullptr) continue;
    for (CallerChain& chain : unclaimed[n]) accepted[n]->ClaimSimilar(chain);
    std::erase_if(unclaimed[n], [](const CallerChain& chain) { return chain.paths == 0; });
  }
  return unclaimed;
}

}  // namespace culprit
