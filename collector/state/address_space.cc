#include "collector/state/address_space.h"

namespace culprit {

void AddressSpace::Add(Level which, const Object& object, std::vector<Change>& changes) {
  if (which == Level::kAllocation) {
    Reveal(object.handle, object.bytes);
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

void AddressSpace::Reveal(uint64_t address, uint64_t bytes) {
  const uint64_t end = Object{.handle = address, .bytes = bytes}.end();
  level(Level::kAllocation).ForgetReleased(address, end);
  level(Level::kBlock).ForgetReleased(address, end);
}

void AddressSpace::Reclaim(uint32_t context, std::vector<Change>& changes) {
  for (Lifetimes& each : levels_) each.Reclaim(context, changes);
}

const Object* AddressSpace::At(uint64_t address) const {
  const Object* block = level(Level::kBlock).LiveAt(address);
  return block != nullptr ? block : level(Level::kAllocation).LiveAt(address);
}

const Released* AddressSpace::ReleasedAt(uint64_t address) const {
  const Released* block = level(Level::kBlock).ReleasedAt(address);
  return block != nullptr ? block : level(Level::kAllocation).ReleasedAt(address);
}

}  // namespace culprit
