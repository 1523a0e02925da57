// The objects of one space of handles or addresses: those alive, and those released whose place is still unused.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "collector/state/object.h"

namespace culprit {

class Lifetimes {
 public:
  // An object that is `ranged` occupies its bytes; any other, its handle alone.
  Lifetimes() = default;
  explicit Lifetimes(bool ranged) : ranged_(ranged) {}

  // Reports the object as created, and any that had its handle as released unseen. Where objects are counted, the one
  // that has the handle gains a reference instead.
  void Add(const Object& object, std::vector<Change>& changes);

  // Takes one reference from each object that starts in [begin, end), and gives them as they were before.
  void Take(uint64_t begin, uint64_t end, std::vector<Object>& taken);
  void Restore(const Object& object) { live_.insert_or_assign(object.handle, object); }

  // Returns false if some of its place has a new owner already.
  bool Remember(const Released& object);

  // These places are valid again, whatever was released there.
  void ForgetReleased(uint64_t begin, uint64_t end);

  // The call has destroyed a context. The next one may use the places of its objects unseen, so they count as
  // displaced.
  void Reclaim(const Call& call, std::vector<Change>& changes);

  [[nodiscard]] const Object* LiveAt(uint64_t place) const { return Holding(live_, place); }
  [[nodiscard]] const Released* ReleasedAt(uint64_t place) const { return Holding(released_, place); }
  [[nodiscard]] const std::map<uint64_t, Object>& live() const { return live_; }
  [[nodiscard]] const std::map<uint64_t, Released>& released() const { return released_; }

  // Of the released objects whose place was used again, the last that had been made there by that time. A host that
  // runs ahead of the GPU reuses the memory of work in flight. The newest kMaxDisplaced are kept.
  [[nodiscard]] const Released* DisplacedAt(uint64_t place, uint64_t time) const;
  static constexpr size_t kMaxDisplaced = size_t{1} << 13;

  // Whether none that may have been alive at that time was dropped from those.
  [[nodiscard]] bool Recalls(uint64_t time) const { return time >= recalls_from_; }

  [[nodiscard]] const Object* AliveAt(uint64_t place, uint64_t time) const;

  template <typename Visit>
  void ForEachAliveAt(uint64_t time, Visit visit) const {
    for (const auto& [handle, object] : live_) {
      if (object.MadeBy(time)) visit(object);
    }
    for (const auto& [handle, object] : released_) {
      if (object.AliveAt(time)) visit(object);
    }
    for (const Released& object : displaced_) {
      if (object.AliveAt(time)) visit(object);
    }
  }

  // How many releases were forgotten, oldest first, because more than kMaxReleased places were unused at once.
  static constexpr size_t kMaxReleased = size_t{1} << 17;
  [[nodiscard]] uint64_t forgotten() const { return forgotten_; }

 private:
  [[nodiscard]] uint64_t EndOf(const Object& object) const { return ranged_ ? object.end() : object.handle + 1; }

  template <typename Value>
  [[nodiscard]] const Value* Holding(const std::map<uint64_t, Value>& map, uint64_t place) const {
    auto found = map.upper_bound(place);
    if (found == map.begin()) return nullptr;
    --found;
    return found->first == place || place < EndOf(found->second) ? &found->second : nullptr;
  }

  void ForgetOlderHalf();
  void Displace(Released object);

  bool ranged_ = false;
  std::map<uint64_t, Object> live_;
  std::map<uint64_t, Released> released_;
  std::deque<Released> displaced_;
  uint64_t recalls_from_ = 0;
  uint64_t forgotten_ = 0;
};

}  // namespace culprit
