#include "collector/evidence/shortage.h"

#include <algorithm>
#include <map>

#include "collector/evidence/blame.h"

namespace culprit {
namespace {

constexpr size_t kHoldersShown = 4;
constexpr size_t kPinsShown = 3;
constexpr uint64_t kLeastShare = 50;  // a line that holds less than a fiftieth is not in the way

std::vector<Holder> Largest(std::vector<Holder> holders, uint64_t least) {
  std::erase_if(holders, [&](const Holder& holder) { return holder.amount.bytes < least; });
  holders.resize(std::min(holders.size(), kHoldersShown));
  return holders;
}

// Each partly used segment is put down to its largest block.
std::vector<Shortage::Pin> FindPins(const ProcessModel& model, uint32_t device) {
  const AddressSpace& memory = model.state.memory();
  const auto& blocks = memory.level(Level::kBlock).live();
  std::map<uint32_t, Shortage::Pin> by_line;
  for (const auto& [start, segment] : memory.level(Level::kAllocation).live()) {
    if (segment.resource == pb::RESOURCE_MAPPING || model.state.DeviceOf(segment.context) != device) continue;
    const Object* largest = nullptr;
    uint64_t used = 0;
    for (auto at = blocks.lower_bound(start); at != blocks.end() && at->first < segment.end(); ++at) {
      used += at->second.bytes;
      if (largest == nullptr || at->second.bytes > largest->bytes) largest = &at->second;
    }
    if (largest == nullptr || used > segment.bytes / 2) continue;
    Shortage::Pin& pin =
        by_line.try_emplace(model.sites.Of(largest->creation).id, Shortage::Pin{{largest->creation, HeldAs::kBlock}})
            .first->second;
    ++pin.blocks.amount.count;
    pin.blocks.amount.bytes += largest->bytes;
    pin.unusable += segment.bytes - used;
  }
  std::vector<Shortage::Pin> pins;
  pins.reserve(by_line.size());
  for (const auto& [line, pin] : by_line) pins.push_back(pin);
  std::ranges::stable_sort(pins, std::greater(), &Shortage::Pin::unusable);
  pins.resize(std::min(pins.size(), kPinsShown));
  return pins;
}

// One operation has run again and again, and its results are most of what is alive.
bool PilesUp(const Holder& holder, uint64_t live) {
  constexpr uint64_t kMany = 8;
  return holder.as == HeldAs::kBlock && holder.most_of_one_stack.count >= kMany && holder.amount.bytes > live / 2;
}

}  // namespace

Shortage Shortage::OfCall(const ProcessModel& model, const Call& call) {
  const Holdings& holdings = model.holdings;
  std::vector<Holding> held;
  if (TraitsOf(call.api->resource()).host_memory) {
    model.state.objects().ForEachLive([&](const Object& object) {
      if (object.IsHostMemory()) held.push_back({object.creation, holdings.KindOf(object), {1, object.bytes}});
    });
  } else {
    held = holdings.At(model.state.DeviceOf(call.fields.context()), Holdings::Moment::kNow).holdings;
  }
  return {Largest(holdings.ByLine(held), 1)};
}

Shortage Shortage::OfPool(const ProcessModel& model, const pb::Block& refusal) {
  const Holdings::Snapshot now = model.holdings.At(refusal.device(), Holdings::Moment::kNow);
  const uint64_t least = refusal.reserved_bytes() / kLeastShare;
  Shortage shortage{Largest(model.holdings.ByLine(now.holdings), least), FindPins(model, refusal.device()), refusal};
  std::erase_if(shortage.pins, [&](const Pin& pin) { return pin.unusable < least; });
  return shortage;
}

void Shortage::AddTo(const ProcessModel& model, Finding& finding) const {
  fact::Failure& facts = *finding.facts.mutable_failure();
  const auto add = [&](const Holding& holding, fact::Holder& fact) {
    fact.set_count(holding.amount.count);
    fact.set_bytes(holding.amount.bytes);
    if (holding.as == HeldAs::kUnseenPool) return;
    *fact.mutable_creation() = Mention(model, holding.creation);
    fact.set_blocks(holding.as == HeldAs::kBlock);
    finding.related.push_back(Relate(model, Role::kHolder, holding.creation));
  };
  for (const Holder& holder : holders) add(holder, *facts.add_holders());
  if (!refusal) return;

  fact::Refusal& pool = *facts.mutable_refusal();
  pool.set_bytes(refusal->bytes());
  pool.set_live_bytes(refusal->live_bytes());
  pool.set_cached_bytes(refusal->reserved_bytes() - std::min(refusal->reserved_bytes(), refusal->live_bytes()));
  // It would have fitted, had the cache been in one piece or given back.
  const uint64_t room = pool.cached_bytes() + facts.call().free_device_bytes();
  const bool fragmented = room >= pool.bytes() && pool.cached_bytes() >= pool.bytes() / kLeastShare;
  const bool piles_up = !holders.empty() && PilesUp(holders.front(), pool.live_bytes());
  pool.set_cause(piles_up && pool.cached_bytes() < pool.live_bytes() / 4 ? fact::Refusal::KEPT
                 : fragmented                                            ? fact::Refusal::FRAGMENTED
                 : piles_up                                              ? fact::Refusal::KEPT
                                                                         : fact::Refusal::TOO_LARGE);
  for (const Pin& pin : pins) {
    if (pool.cause() != fact::Refusal::FRAGMENTED) break;
    fact::Holder& fact = *pool.add_pins();
    add(pin.blocks, fact);
    fact.set_unusable_bytes(pin.unusable);
  }
}

}  // namespace culprit
