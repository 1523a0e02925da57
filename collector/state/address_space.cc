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

void AddressSpace::Reclaim(uint32_t context, std::vector<Change>& changes) {
  std::vector<Change> unowned;
  for (Lifetimes& each : levels_) each.Reclaim(context, &each == &level(Level::kRevealed) ? unowned : changes);
}

const Object* AddressSpace::At(uint64_t address) const {
  for (const Level which : {Level::kBlock, Level::kAllocation, Level::kRevealed}) {
    if (const Object* found = level(which).LiveAt(address)) return found;
  }
  return nullptr;
}

const Released* AddressSpace::ReleasedAt(uint64_t address) const {
  const Released* block = level(Level::kBlock).ReleasedAt(address);
  return block != nullptr ? block : level(Level::kAllocation).ReleasedAt(address);
}

const Released* AddressSpace::ReleasedWithin(uint64_t begin, uint64_t end) const {
  for (const Level which : {Level::kBlock, Level::kAllocation}) {
    const auto& released = level(which).released();
    const auto after = released.lower_bound(end);
    if (after != released.begin() && std::prev(after)->second.end() > begin) return &std::prev(after)->second;
  }
  return nullptr;
}

const Object* AddressSpace::Before(uint64_t address) const {
  const auto& live = level(Level::kAllocation).live();
  const auto after = live.lower_bound(address);
  return after != live.begin() ? At(std::prev(after)->second.end() - 1) : nullptr;
}

}  // namespace culprit
