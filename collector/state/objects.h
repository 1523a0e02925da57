// Applies creations and releases: to the address space if they are of memory, and else to their kind's handles.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "collector/state/address_space.h"

namespace culprit {

class Objects {
 public:
  // A release takes effect at its call's entry, a creation at its exit.
  void BeginRelease(const Call& call);
  void EndRelease(const Call& call, std::vector<Change>& changes);
  void Create(const Call& call, uint32_t context, std::vector<Change>& changes);
  void Reclaim(const Call& call, std::vector<Change>& changes);
  void Reveal(const Call& call, uint64_t address, uint64_t bytes);
  void ApplyBlock(const BlockEvent& event, bool in_capture, std::vector<Change>& changes);

  // The object now belongs to another, and needs no release of its own.
  void HandOver(pb::Resource resource, uint64_t handle, std::vector<Change>& changes);

  // All but the blocks of pools.
  template <typename Visit>
  void ForEachLive(Visit visit) const {
    const auto visit_all = [&](const Lifetimes& space) {
      for (const auto& [handle, object] : space.live()) visit(object);
    };
    for (const Level level : {Level::kReservation, Level::kAllocation}) visit_all(memory_.level(level));
    std::ranges::for_each(handles_, visit_all);
  }

  [[nodiscard]] const AddressSpace& memory() const { return memory_; }

  [[nodiscard]] uint64_t forgotten_releases() const;

  // The released object that had exactly this handle.
  [[nodiscard]] const Released* FindReleased(pb::Resource resource, uint64_t handle) const;

 private:
  Lifetimes& SpaceOf(pb::Resource resource);

  AddressSpace memory_;
  std::array<Lifetimes, pb::Resource_ARRAYSIZE> handles_;
  std::vector<std::vector<Object>> releasing_;  // by lane
  std::vector<Object> taken_;
};

}  // namespace culprit
