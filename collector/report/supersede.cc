#include "collector/report/supersede.h"

#include <algorithm>
#include <unordered_map>

namespace culprit {
namespace {

bool Replaces(const Finding& specific, const Finding& general) {
  if (&specific == &general || specific.site_key != general.site_key || specific.severity < general.severity)
    return false;
  if (specific.kind == Kind::kLeak) return general.kind == Kind::kGrowth && specific.resource == general.resource;
  if (specific.api != general.api) return false;
  const bool failure = general.kind == Kind::kFailedCall || general.kind == Kind::kStaleError;
  // Among several suspects, the fault may be another's.
  const bool its_fault = general.kind == Kind::kDeviceFault && general.facts.fault().suspects().count() <= 1;
  switch (specific.kind) {
    case Kind::kUseAfterRelease:
      // A fault on released memory is found twice: at the launch, and again from the fault.
      if (general.kind == Kind::kUseAfterRelease) return specific.exact.has_value() && !general.exact.has_value();
      return failure || its_fault;
    case Kind::kOutOfBounds:
      return failure || its_fault;
    case Kind::kCaptureInvalidated:
      return failure;
    case Kind::kStaleError:
      return general.kind == Kind::kFailedCall;
    default:
      return false;
  }
}

void Absorb(Finding& specific, const Finding& general) {
  specific.fatal = specific.fatal || general.fatal;
  if (general.facts.has_seen_ns()) specific.facts.set_seen_ns(general.facts.seen_ns());
  if (specific.kind == general.kind) specific.count = std::max(specific.count, general.count);
  if (general.kind == Kind::kGrowth) *specific.facts.mutable_growth() = general.facts.growth();
  for (const Related& related : general.related) {
    if (related.role == Role::kSeenAt) specific.related.push_back(related);
  }
  if (general.kind != Kind::kDeviceFault) return;
  specific.error = general.error;
  specific.exact = general.exact;
  specific.streams = general.streams;
  specific.device_site = general.device_site;
  specific.access = general.access;
  specific.address = general.address;
  *specific.facts.mutable_consequence() = general.facts.fault();
}

}  // namespace

void Supersede(std::vector<Finding>& findings) {
  std::vector<bool> replaced(findings.size());
  std::unordered_map<std::string, std::vector<size_t>> by_site;
  for (size_t i = 0; i < findings.size(); ++i) by_site[findings[i].site_key].push_back(i);
  for (Finding& specific : findings) {
    if (specific.severity == Severity::kNote) continue;
    for (const size_t i : by_site[specific.site_key]) {
      if (replaced[i] || !Replaces(specific, findings[i])) continue;
      Absorb(specific, findings[i]);
      replaced[i] = true;
    }
  }
  std::vector<Finding> kept;
  for (size_t i = 0; i < findings.size(); ++i) {
    if (!replaced[i]) kept.push_back(std::move(findings[i]));
  }
  findings = std::move(kept);
}

}  // namespace culprit
