// Whether a call held its thread for GPU work: it must be able to block, and the markers must show that it did.
#pragma once

#include <cstdint>
#include <vector>

#include "collector/state/address_space.h"
#include "collector/state/streams.h"

namespace culprit {

// With a marker after each launch, the queue was never seen full with fewer launches than this.
inline constexpr uint64_t kFullQueueLaunches = 250;

// Why a call can block.
enum class Blocking : uint8_t {
  kNever,
  kSync,
  kFree,
  kLimit,
  kPageable,
  kBlockingCopy,  // memsets too
  kModuleLoad,
  kFirstLaunch,
  kFullQueue,
};

struct Wait {
  Blocking blocking = Blocking::kNever;
  bool waited = false;
  bool unproven = false;          // there was unfinished work without a marker, so it may have waited
  bool unproven_foreign = false;  // some of that was in its way only by the legacy stream's rules
  bool repeated_launch = false;   // it only looked like a first launch, and was slow for reasons of its own
  bool slight = false;            // all that it waited for was copies and memsets of little memory, and small_kernels
  std::vector<uint32_t> small_kernels;  // these, which had few threads but may loop for any time
  uint64_t ns = 0;

  // Among the work waited for. The pointers last until the next record.
  const Work* oldest = nullptr;
  const Work* newest = nullptr;
  const Work* kernel = nullptr;   // the newest that runs code
  const Work* foreign = nullptr;  // the newest that only the legacy stream's rules put in its way
};

// With the direction that the pointers show, where the call left it to them.
pb::Direction DirectionOf(const Call& call, const AddressSpace& memory);

// `released` is what the call freed, if anything.
Blocking HowItBlocks(const Call& call, const AddressSpace& memory, const Object* released);

class WaitJudge {
 public:
  explicit WaitJudge(const Streams& streams) : streams_(streams) {}

  // `target` is the point that the call had to wait for, `own_order` the part of that which its stream needed anyway,
  // and `busy` what was unfinished at its entry.
  [[nodiscard]] Wait Judge(const Call& call, Blocking blocking, const Position& target, const Position& own_order,
                           const std::vector<BusyStream>& busy) const;

 private:
  [[nodiscard]] Wait JudgeFullQueue(const Call& call) const;

  const Streams& streams_;
};

}  // namespace culprit
