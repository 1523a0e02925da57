#include "viewer/gate/fingerprint.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "collector/report/text.h"
#include "viewer/input/values.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

constexpr size_t kLongestPart = 300;

// The compiler numbers a function's lambdas in order, so a new lambda would rename those after it.
std::string WithoutLambdaNumbers(std::string name) {
  for (size_t at = name.find('#'); at != std::string::npos; at = name.find('#', at)) {
    name.erase(at, name.find_first_not_of("0123456789", at + 1) - at);
  }
  return name;
}

// A line without its comment and its spacing.
std::string Statement(const Frame& site) {
  std::string text = site.source.substr(0, site.source.find(site.file.ends_with(".py") ? "#" : "//"));
  std::erase(text, ' ');
  return text;
}

struct Identity {
  explicit Identity(const Finding& finding)
      : what(Format("{} {} {}", Name(finding.kind), finding.api, finding.resource)) {
    const Frame site = DurableSite(finding.site);
    file = BaseName(site.file);
    function = site.function;
    statement = Statement(site);
    if (!file.empty()) return;
    const std::string name = BaseName(site.module);
    module = name.substr(0, name.find(".so"));
  }

  bool operator==(const Identity&) const = default;

  [[nodiscard]] std::string Text() const { return Join({what, file, function, statement, module}, "\n"); }

  // One run may lack what the other has: the sources were not on its machine, or it was built without -g.
  [[nodiscard]] bool Resembles(const Identity& other) const {
    const auto agree = [](const std::string& a, const std::string& b) { return a.empty() || b.empty() || a == b; };
    const bool anchored = (!file.empty() && file == other.file) || (!function.empty() && function == other.function);
    return anchored && agree(file, other.file) && agree(function, other.function) &&
           agree(statement, other.statement) && agree(module, other.module);
  }

  std::string what;
  std::string file;
  std::string function;
  std::string statement;
  std::string module;
};

// FNV-1a: unlike std::hash, the same in every build.
uint64_t Hash(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

// Of two paths, the shorter need not be a whole one: a baseline's are relative.
bool EndAlike(const std::string& a, const std::string& b) { return a.ends_with(b) || b.ends_with(a); }

uint64_t Distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

}  // namespace

Frame DurableSite(const Frame& site) {
  Frame durable = site;
  durable.file = Printable(site.file);
  durable.module = Printable(BaseName(site.module));
  const bool python = site.module.empty() && site.function.starts_with('<');  // "<module>" is no template
  durable.function =
      Clipped(Printable(python ? site.function : WithoutLambdaNumbers(BareName(site.function))), kLongestPart);
  durable.source = Clipped(Printable(Trim(site.source)), kLongestPart);
  return durable;
}

std::vector<std::string> Fingerprints(const std::vector<Finding>& findings) {
  std::vector<size_t> order(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::tie(findings[i].site.file, findings[i].site.line, findings[i].site.offset);
  });
  std::vector<std::string> fingerprints(findings.size());
  std::map<uint64_t, size_t> seen;
  for (const size_t i : order) {
    const uint64_t hash = Hash(Identity(findings[i]).Text());
    fingerprints[i] = Format("{:016x}:{}", hash, ++seen[hash]);
  }
  return fingerprints;
}

std::vector<std::optional<size_t>> Counterparts(const std::vector<Finding>& before, const std::vector<Finding>& now) {
  const std::vector<Identity> earlier(before.begin(), before.end());
  std::multimap<std::string, size_t> by_what;
  for (size_t b = 0; b < before.size(); ++b) by_what.emplace(earlier[b].what, b);

  // Every possible pair, the likeliest first.
  std::vector<std::tuple<bool, bool, bool, uint64_t, size_t, size_t>> pairs;
  for (size_t n = 0; n < now.size(); ++n) {
    const Identity identity(now[n]);
    for (auto [entry, end] = by_what.equal_range(identity.what); entry != end; ++entry) {
      const size_t b = entry->second;
      const bool same = identity == earlier[b];
      if (!same && !identity.Resembles(earlier[b])) continue;
      pairs.emplace_back(!same, !EndAlike(before[b].site.file, now[n].site.file), before[b].severity != now[n].severity,
                         Distance(before[b].site.line, now[n].site.line), n, b);
    }
  }
  std::ranges::sort(pairs);

  std::vector<std::optional<size_t>> counterparts(now.size());
  std::vector<bool> taken(before.size());
  for (const auto& [inexact, elsewhere, regraded, distance, n, b] : pairs) {
    if (counterparts[n] || taken[b]) continue;
    counterparts[n] = b;
    taken[b] = true;
  }
  return counterparts;
}

}  // namespace culprit
