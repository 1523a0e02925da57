// Finds unordered work, of which at least one is a kernel, on one tensor or allocation or across the reuse of a block.
//
// A kernel's reach is not known, so two pieces of work meet only where a kernel's very pointer is concerned. In a
// pool's block, the first kernel to touch it counts as its writer. Elsewhere a pointer may be one of many that some
// unseen pool has given out, so only the classic mistake counts: the default stream against a non-blocking one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/evidence/touches.h"

namespace culprit {

class KernelRaces {
 public:
  struct Use {
    CallRef call;
    uint32_t kernel = 0;
    Point point;
    uint64_t address = 0;
    uint64_t bytes = 0;  // these three as in a Touch
    Writes writes = Writes::kUnknown;
    bool firm = false;
  };

  struct Race {
    Use earlier;
    Use later;
    fact::Race::Cause cause;
    std::optional<fact::Race::Doubt> doubt;
    Released memory;  // with a release only if its block was reused
  };

  explicit KernelRaces(const ProcessModel& model) : model_(model), touches_(model) {}

  // `release` is the event that ended a block, if it was one.
  void Apply(const Change& change, const CallRef* release);

  // The surest race of work that has just been enqueued.
  std::optional<Race> Add(const Work& work, const Stream& stream);

 private:
  // A freed block on which some work may be unfinished.
  struct Predecessor {
    Released block;
    uint32_t own_stream = 0;
    std::vector<Use> uses;
  };
  using Predecessors = std::vector<std::shared_ptr<const Predecessor>>;

  struct History {
    std::vector<Use> uses;  // the newest few
    Predecessors predecessors;
    uint32_t first_stream = 0;
    uint64_t new_while = UINT64_MAX;  // a block is still unwritten while `opaque_work_` has this value
    bool sliced = false;              // copies have filled or read it in parts
    bool shared = false;              // by several streams
    uint8_t replaced = 0;             // once `uses` is full, it is a ring
  };

  struct FreeRange {
    uint64_t end;
    Predecessors predecessors;
  };

  void OnBlockMade(const Object& block);
  void OnBlockFreed(const Released& block);
  Predecessors TakeFreeRanges(uint64_t begin, uint64_t end);
  [[nodiscard]] bool IsAwaited(const Use& use) const;
  void CheckReuse(History& history, const Use& use, const Stream& stream);
  void CheckSharing(const History& history, const Use& use, const Object& memory, const Stream& stream);
  static void Remember(History& history, const Use& use);
  void Offer(Race race);

  const ProcessModel& model_;
  Touches touches_;
  std::unordered_map<uint64_t, History> blocks_;  // these two by their addresses
  std::unordered_map<uint64_t, History> allocations_;
  std::map<uint64_t, FreeRange> free_;
  uint64_t opaque_work_ = 0;
  std::optional<Race> surest_;
};

}  // namespace culprit
