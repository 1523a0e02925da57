#include "viewer/gate/fingerprint.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "collector/report/text.h"
#include "viewer/gate/identity.h"

namespace culprit {
namespace {

// FNV-1a: unlike std::hash, the same in every build.
uint64_t Hash(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

}  // namespace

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

}  // namespace culprit
