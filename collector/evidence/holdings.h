// Who holds a process's device memory: now, at each GPU's peak, and when the GPU was last given work.
//
// A byte is counted once. Where a pool's blocks are seen they are the holders, and its segments only its reserve.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "collector/state/state.h"
#include "collector/symbols/sites.h"

namespace culprit {

enum class HeldAs : uint8_t {
  kAllocation,
  kBlock,
  kUnseenPool,  // installed code's, which may hand it to anybody: the line that made it need not be the one that uses
                // it
  kReserve,
};

struct Amount {
  uint64_t count = 0;
  uint64_t bytes = 0;
};

// What one stack has made and is alive.
struct Holding {
  CallRef creation;
  HeldAs as = HeldAs::kAllocation;
  Amount amount;
};

// Those of one line.
struct Holder : Holding {
  Amount most_of_one_stack;
};

class Holdings {
 public:
  enum class Moment : uint8_t { kPeak, kLastWork, kNow };

  struct Snapshot {
    uint64_t time = 0;
    uint64_t reserved = 0;          // by the pools whose blocks are seen
    std::vector<Holding> holdings;  // the largest first
  };

  Holdings(const Definitions& definitions, const State& state, Sites& sites)
      : definitions_(definitions), state_(state), sites_(sites) {}

  void Apply(const Change& change, uint64_t time);
  void NoteWork(uint64_t time) { last_work_ = {last_work_.serial + 1, time}; }

  // Is told of each change in what is held, with that object's count and bytes.
  std::function<void(const Holding& change, bool alive, uint64_t time)> watcher;

  [[nodiscard]] std::vector<uint32_t> devices() const;
  [[nodiscard]] Snapshot At(uint32_t device, Moment moment) const;
  [[nodiscard]] HeldAs KindOf(const Object& object) const;

  // The largest first. Unseen pools come to one holder, whose `creation` means nothing.
  [[nodiscard]] std::vector<Holder> ByLine(const std::vector<Holding>& holdings) const;

 private:
  // A moment is marked in constant time: a tally saves its amount only when it first changes after the mark.
  struct Mark {
    uint64_t serial = 0;
    uint64_t time = 0;
  };
  struct Tally {
    Holding now;
    std::array<Amount, 2> saved{};  // by Moment
    std::array<uint64_t, 2> saved_for{};
  };
  struct Gpu {
    std::array<std::unordered_map<uint64_t, Tally>, 4> tallies;  // by HeldAs and stack
    uint64_t bytes = 0;
    uint64_t peak_bytes = 0;
    Mark peak;
  };

  void Count(const Object& object, HeldAs as, bool alive, uint64_t time);

  const Definitions& definitions_;
  const State& state_;
  Sites& sites_;
  std::map<uint32_t, Gpu> gpus_;
  std::unordered_set<uint64_t> described_segments_;  // by their creations
  Mark last_work_;
  uint64_t last_change_ = 0;
};

}  // namespace culprit
