// A series of passes, the likeliest pairs first. Each pairs findings whose keys are equal, so none compares all with
// all.
#include "viewer/gate/counterparts.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "collector/report/text.h"
#include "viewer/gate/identity.h"

namespace culprit {
namespace {

// One run may lack a part that the other has: the sources were not on its machine, or it was built without -g.
enum Part : uint8_t { kFile = 1, kFunction = 2, kStatement = 4, kModule = 8 };

struct Side {
  explicit Side(const std::vector<Finding>& all)
      : findings(all), identities(all.begin(), all.end()), paired(all.size()) {
    for (size_t i = 0; i < all.size(); ++i) {
      const Identity& id = identities[i];
      by_parts[(id.file.empty() ? 0 : kFile) | (id.function.empty() ? 0 : kFunction) |
               (id.statement.empty() ? 0 : kStatement) | (id.module.empty() ? 0 : kModule)]
          .push_back(i);
    }
  }

  // Of its path only the last few components count, since a baseline's paths are relative.
  [[nodiscard]] std::string Key(size_t index, unsigned parts, int components, bool severity) const {
    const Identity& id = identities[index];
    const std::string path = '/' + findings[index].site.file;
    size_t start = path.size();
    for (int i = 0; i < components && start != 0; ++i) start = path.rfind('/', start - 1);
    const auto part = [&](Part which, const std::string& text) { return (parts & which) != 0 ? text : ""; };
    return Join({id.what, part(kFile, id.file), part(kFile, path.substr(start)), part(kFunction, id.function),
                 part(kStatement, id.statement), part(kModule, id.module),
                 std::string(severity ? Name(findings[index].severity) : "")},
                "\n");
  }

  const std::vector<Finding>& findings;
  std::vector<Identity> identities;
  std::map<unsigned, std::vector<size_t>> by_parts;
  std::vector<bool> paired;
};

std::vector<std::string> HoldingFunctions(const Finding& finding) {
  if (finding.facts.site_code().empty()) return {DurableSite(finding.site).function};
  return FunctionsOf(finding.facts.site_code());
}

class Pairing {
 public:
  Pairing(const std::vector<Finding>& before, const std::vector<Finding>& now)
      : before_(before), now_(now), counterparts_(now.size()) {}

  std::vector<std::optional<size_t>> Run() && {
    std::vector<std::pair<unsigned, unsigned>> combinations;
    for (const auto& [earlier, unused] : before_.by_parts) {
      for (const auto& [later, also_unused] : now_.by_parts) {
        if (earlier == later || (earlier & later & (kFile | kFunction)) != 0) combinations.emplace_back(earlier, later);
      }
    }
    std::ranges::stable_sort(combinations, {}, [](const auto& both) {
      return std::pair(both.first != both.second, -std::popcount(both.first & both.second));
    });
    for (const auto& [earlier, later] : combinations) {
      for (const int components : {4, 3, 2, 0}) {
        for (const bool severity : {true, false}) PairByParts(earlier, later, components, severity);
      }
    }
    PairLostLines();
    PairGainedLines();
    return std::move(counterparts_);
  }

 private:
  void Pair(size_t earlier, size_t later) {
    counterparts_[later] = earlier;
    before_.paired[earlier] = now_.paired[later] = true;
  }

  // Among equals, the same line goes first, and then the nearest.
  void PairByParts(unsigned earlier, unsigned later, int components, bool severity) {
    std::map<std::string, std::multimap<uint32_t, size_t>> open;
    for (const size_t n : now_.by_parts[later]) {
      if (!now_.paired[n])
        open[now_.Key(n, earlier & later, components, severity)].emplace(now_.findings[n].site.line, n);
    }
    for (const bool same_line : {true, false}) {
      for (const size_t b : before_.by_parts[earlier]) {
        if (before_.paired[b] || open.empty()) continue;
        const auto group = open.find(before_.Key(b, earlier & later, components, severity));
        if (group == open.end()) continue;
        auto& lines = group->second;
        const uint32_t line = before_.findings[b].site.line;
        auto nearest = lines.lower_bound(line);
        if (nearest == lines.end() ||
            (nearest != lines.begin() && line - std::prev(nearest)->first < nearest->first - line)) {
          --nearest;
        }
        if (same_line && nearest->first != line) continue;
        Pair(b, nearest->second);
        lines.erase(nearest);
        if (lines.empty()) open.erase(group);
      }
    }
  }

  // Without lines, an inlined site is found in each function that holds it, and a library's in the program's frame.
  void PairLostLines() {
    std::vector<bool> has_lined_counterpart(before_.findings.size());
    for (size_t n = 0; n < counterparts_.size(); ++n) {
      if (counterparts_[n] && now_.findings[n].site.line != 0) has_lined_counterpart[*counterparts_[n]] = true;
    }
    std::multimap<std::string, size_t> addresses;  // by what, the function and, for a library's site, the library
    for (size_t b = 0; b < before_.findings.size(); ++b) {
      const Finding& finding = before_.findings[b];
      const Identity& id = before_.identities[b];
      if (finding.site.line == 0 || has_lined_counterpart[b]) continue;
      bool one_is_taken = before_.paired[b];
      for (const std::string& function : HoldingFunctions(finding)) {
        if (one_is_taken && function == id.function) {
          one_is_taken = false;
        } else if (!function.empty()) {
          addresses.emplace(Join({id.what, function, ""}, "\n"), b);
        }
      }
      for (const std::string& function : FunctionsOf(finding.facts.entry_code())) {
        addresses.emplace(Join({id.what, function, DurableModule(finding.site.module)}, "\n"), b);
      }
    }
    for (size_t n = 0; n < now_.findings.size() && !addresses.empty(); ++n) {
      if (now_.paired[n]) continue;
      const Finding& finding = now_.findings[n];
      std::set<std::string> libraries;
      if (finding.site.line == 0) libraries.insert("");
      for (const Frame& frame : finding.stack) {
        if (frame.line == 0 && !frame.module.empty()) libraries.insert(DurableModule(frame.module));
      }
      for (const std::string& function : HoldingFunctions(finding)) {
        for (const std::string& library : libraries) {
          const auto found = addresses.find(Join({now_.identities[n].what, function, library}, "\n"));
          if (now_.paired[n] || found == addresses.end()) continue;
          Pair(found->second, n);
          addresses.erase(found);
        }
      }
    }
  }

  void PairGainedLines() {
    std::multimap<std::string, size_t> open;
    for (size_t b = 0; b < before_.findings.size(); ++b) {
      const Identity& id = before_.identities[b];
      if (!before_.paired[b] && id.file.empty() && !id.function.empty()) open.emplace(id.what + '\n' + id.function, b);
    }
    for (size_t n = 0; n < now_.findings.size() && !open.empty(); ++n) {
      if (now_.paired[n] || now_.findings[n].site.line == 0) continue;
      for (const std::string& function : HoldingFunctions(now_.findings[n])) {
        const auto found = open.find(now_.identities[n].what + '\n' + function);
        if (now_.paired[n] || found == open.end()) continue;
        Pair(found->second, n);
        open.erase(found);
      }
    }
  }

  Side before_;
  Side now_;
  std::vector<std::optional<size_t>> counterparts_;
};

}  // namespace

std::vector<std::optional<size_t>> Counterparts(const std::vector<Finding>& before, const std::vector<Finding>& now) {
  return Pairing(before, now).Run();
}

}  // namespace culprit
