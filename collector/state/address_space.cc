#include "collector/state/address_space.h"

namespace culprit {

void AddressSpace::Add(Level which, const Object& object, std::vector<Change>& changes) {
  if (which == Level::kAllocation) {
    Clear(object);
  } else {
    level(which).ForgetReleased(object.handle, object.end());
  }
  level(which).Add(object, changes);
}

void AddressSpace::Release(Level which, const Released& object, std::vector<Change>& changes) {
  if (!level(which).Remember(object) || which == Level::kReservation) return;
  ++releases_;
  if (which == Level::kBlock) return;
  of_graphs_.erase(of_graphs_.lower_bound(object.handle), of_graphs_.lower_bound(object.end()));
  std::vector<Object> blocks;
  level(Level::kBlock).Take(object.handle, object.end(), blocks);
  for (const Object& block : blocks) {
    changes.push_back({Fate::kReleased, block});
    level(Level::kBlock).Remember({block, object.release, object.released_at});
  }
}

// What was released or merely revealed there is out of date.
void AddressSpace::Clear(const Object& range) {
  level(Level::kAllocation).ForgetReleased(range.handle, range.end());
  level(Level::kBlock).ForgetReleased(range.handle, range.end());
  Lifetimes& revealed = level(Level::kRevealed);
  const Object* first = revealed.LiveAt(range.handle);
  std::vector<Object> dropped;
  revealed.Take(first != nullptr ? first->handle : range.handle, range.end(), dropped);
}

void AddressSpace::Reveal(const Object& range) {
  const Object* known = At(range.handle);
  if (known != nullptr && known->end() >= range.end()) return;
  Clear(range);
  if (range.handle != 0 && range.bytes != 0) level(Level::kRevealed).Restore(range);
}

void AddressSpace::Reclaim(const Call& call, std::vector<Change>& changes) {
  std::vector<Change> unowned;
  for (Lifetimes& each : levels_) each.Reclaim(call, &each == &level(Level::kRevealed) ? unowned : changes);
}

void AddressSpace::GiveToGraph(uint64_t begin, uint64_t end) {
  auto at = of_graphs_.upper_bound(begin);
  if (at != of_graphs_.begin() && std::prev(at)->second > begin) --at;
  for (; at != of_graphs_.end() && at->first < end; at = of_graphs_.erase(at)) {
    begin = std::min(begin, at->first);
    end = std::max(end, at->second);
  }
  of_graphs_[begin] = end;
}

bool AddressSpace::IsOfGraph(uint64_t address) const {
  const auto after = of_graphs_.upper_bound(address);
  return after != of_graphs_.begin() && address < std::prev(after)->second;
}

const Object* AddressSpace::At(uint64_t address) const {
  const Object* block = level(Level::kBlock).LiveAt(address);
  return block != nullptr && !IsOfGraph(address) ? block : AllocationAt(address);
}

const Object* AddressSpace::AllocationAt(uint64_t address) const {
  const Object* found = level(Level::kAllocation).LiveAt(address);
  return found != nullptr ? found : level(Level::kRevealed).LiveAt(address);
}

const Released* AddressSpace::ReleasedAt(uint64_t address) const {
  const Released* block = level(Level::kBlock).ReleasedAt(address);
  return block != nullptr && !IsOfGraph(address) ? block : level(Level::kAllocation).ReleasedAt(address);
}

const Released* AddressSpace::ReleasedWithin(uint64_t begin, uint64_t end) const {
  for (const Level which : {Level::kBlock, Level::kAllocation}) {
    const auto& released = level(which).released();
    const auto after = released.lower_bound(end);
    if (after != released.begin() && std::prev(after)->second.end() > begin) return &std::prev(after)->second;
  }
  return nullptr;
}

AddressSpace::Holders AddressSpace::AsOf(uint64_t address, uint64_t time) const {
  const auto older = [&](const Object* object) { return object != nullptr && object->MadeBy(time); };
  const Holders now = {At(address), ReleasedAt(address)};
  if (older(now.released) || (older(now.live) && now.live->IsBlock())) return now;
  const Released* block = IsOfGraph(address) ? nullptr : level(Level::kBlock).DisplacedAt(address, time);
  const Object* allocation = AllocationAt(address);
  if (block != nullptr && block->AliveAt(time)) return {allocation, block};
  if (older(allocation)) return {allocation, nullptr};
  // Memory may be valid long before a call reveals it.
  return {level(Level::kRevealed).LiveAt(address), level(Level::kAllocation).DisplacedAt(address, time)};
}

const Released* AddressSpace::ReclaimedAt(uint64_t address, uint64_t time) const {
  const auto [live, released] = AsOf(address, time);
  return live == nullptr && released != nullptr && released->reclaimed ? released : nullptr;
}

const Object* AddressSpace::Before(uint64_t address) const {
  const auto last = [&](Level which) {
    const auto after = level(which).live().lower_bound(address);
    return after != level(which).live().begin() ? &std::prev(after)->second : nullptr;
  };
  const Object* allocation = last(Level::kAllocation);
  const Object* block = last(Level::kBlock);
  return allocation != nullptr && block != nullptr && block->end() > allocation->handle ? block : allocation;
}

}  // namespace culprit
