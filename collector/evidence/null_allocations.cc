#include "collector/evidence/null_allocations.h"

#include <algorithm>
#include <vector>

#include "collector/evidence/blame.h"

namespace culprit {

void NullAllocations::OnExit(const ProcessModel& model, const Call& call) {
  const pb::Resource resource = call.api->resource();
  if (call.op() != pb::OP_CREATE || !TraitsOf(resource).allocation || resource == pb::RESOURCE_REGISTERED_MEMORY)
    return;
  const uint32_t result = call.fields.result();
  if (protocol::IsSticky(result) || (result == 0 && call.fields.handle() != 0)) return;
  // A pool or a library tries again, or says that it failed.
  const Site& site = model.sites.Of(call);
  if (site.installed()) return;
  const auto [entry, is_new] = by_site_.try_emplace(site.id, Allocation{call, result});
  if (entry->second.result == 0 && result != 0) entry->second = {call, result};
}

void NullAllocations::AddTo(const ProcessModel& model, uint64_t time, Finding& finding) const {
  std::vector<Allocation> earlier;
  for (const auto& [site, allocation] : by_site_) {
    if (allocation.call.entered < time) earlier.push_back(allocation);
  }
  if (earlier.empty()) return;
  const auto& [call, result] = *std::ranges::min_element(
      earlier, {}, [](const Allocation& a) { return std::pair(a.result == 0, a.call.number); });
  fact::Fault::NullAllocation& facts = *finding.facts.mutable_fault()->mutable_null_allocation();
  *facts.mutable_call() = Mention(model, call);
  if (result != 0) facts.set_error(ErrorName(result, call.api->driver()));
  facts.set_other_lines(earlier.size() - 1);
  finding.related.push_back(Relate(model, Role::kNullAllocation, call));
}

}  // namespace culprit
