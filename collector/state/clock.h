// Vector clocks over streams.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace culprit {

// How much of one stream's work comes before some point, in tickets. Calls that overlap on the host leave doubt, so
// there is a bound on either side: an accusation of disorder uses `maybe`, an alibi uses `sure`.
struct Reach {
  uint32_t stream = 0;
  uint64_t maybe = 0;
  uint64_t sure = 0;
  uint64_t marked = 0;  // the last progress marker that surely comes before
  uint64_t asked = 0;   // likewise, counting only order that the program asked for with events
};

// Sorted by stream, and never changed once made, so that each piece of work can keep one for the price of a pointer.
using Clock = std::shared_ptr<const std::vector<Reach>>;

// A point in a stream.
struct Position {
  Reach own;
  Clock others;
};

inline std::span<const Reach> Entries(const Clock& clock) { return clock ? *clock : std::span<const Reach>(); }

inline Reach Lookup(const Clock& clock, uint32_t stream) {
  const std::span<const Reach> entries = Entries(clock);
  const auto found = std::ranges::lower_bound(entries, stream, {}, &Reach::stream);
  return found != entries.end() && found->stream == stream ? *found : Reach{};
}

inline Reach Lookup(const Position& position, uint32_t stream) {
  return position.own.stream == stream ? position.own : Lookup(position.others, stream);
}

}  // namespace culprit
