// The process's memory, as ranges that nest:
//
//   reservation   [------------------------------------------]      cuMemAddressReserve
//   allocation    [-----------------)  [--------)     [-----)       a mapping, cudaMalloc, an import
//   block         [---) [----)    [-)                               what a pool hands out of its segment
//   revealed                                                   [--)   a symbol or a graph's memory: valid, but nobody's
//   to release
//
// The ranges of one level do not overlap. An address belongs to the innermost range that holds it, and a range takes
// the blocks inside it along when it ends.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "collector/state/lifetimes.h"

namespace culprit {

enum class Level : uint8_t { kReservation, kAllocation, kBlock, kRevealed };

class AddressSpace {
 public:
  void Add(Level level, const Object& object, std::vector<Change>& changes);

  // The range has ended, after Take on its level. The blocks that were still inside it end with it.
  void Release(Level level, const Released& object, std::vector<Change>& changes);

  // The bytes are valid, whatever was there before.
  void Reveal(const Object& range);

  // A graph was captured with these bytes of a pool. It uses them at each replay, whichever blocks lie there by then,
  // so from now on only their segment explains them.
  void GiveToGraph(uint64_t begin, uint64_t end);

  void Reclaim(const Call& call, std::vector<Change>& changes);

  // The innermost usable memory there; a reservation alone is not usable.
  [[nodiscard]] const Object* At(uint64_t address) const;

  // Likewise, but never a pool's block.
  [[nodiscard]] const Object* AllocationAt(uint64_t address) const;

  // Unless the address has been given out again: a released block also lies inside a live segment.
  [[nodiscard]] const Released* ReleasedAt(uint64_t address) const;

  // Likewise, for any byte of [begin, end).
  [[nodiscard]] const Released* ReleasedWithin(uint64_t begin, uint64_t end) const;

  // The answers of At and ReleasedAt for work that was enqueued at that time: nothing that was made since takes the
  // place of the memory that it was given.
  struct Holders {
    const Object* live;
    const Released* released;
  };
  [[nodiscard]] Holders AsOf(uint64_t address, uint64_t time) const;

  // Memory that ended with its context. Another may have taken its place unseen, so it proves nothing by itself.
  [[nodiscard]] const Released* ReclaimedAt(uint64_t address, uint64_t time) const;

  // False if so many places were used again since then that AsOf may miss some.
  [[nodiscard]] bool Recalls(uint64_t time) const {
    return level(Level::kAllocation).Recalls(time) && level(Level::kBlock).Recalls(time);
  }

  // The innermost usable memory that ends last before the address.
  [[nodiscard]] const Object* Before(uint64_t address) const;

  // Changes whenever the answers of ReleasedAt may grow.
  [[nodiscard]] uint64_t releases() const { return releases_; }

  [[nodiscard]] const Lifetimes& level(Level which) const { return levels_[static_cast<size_t>(which)]; }
  Lifetimes& level(Level which) { return levels_[static_cast<size_t>(which)]; }
  [[nodiscard]] const std::array<Lifetimes, 4>& levels() const { return levels_; }

 private:
  void Clear(const Object& range);
  [[nodiscard]] bool IsOfGraph(uint64_t address) const;

  std::array<Lifetimes, 4> levels_ = {Lifetimes(true), Lifetimes(true), Lifetimes(true), Lifetimes(true)};
  uint64_t releases_ = 0;
  std::map<uint64_t, uint64_t> of_graphs_;  // ends by starts; none overlap
};

}  // namespace culprit
