// The blocks that pools have given out and not taken back, so that a trace can drop its old records and still show
// them.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "shim/containers/intern_table.h"
#include "shim/retention/retained_calls.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

// The members mean what the fields of pb::Block mean.
struct Block {
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint32_t stack = 0;
  uint32_t python_stack = 0;
  uint32_t device = 0;
  bool described = false;

  [[gnu::always_inline]] void Write(Encoder& out) const {
    out.Number<7>(wire::Block::kAddress, address);
    out.Number<4>(wire::Block::kBytes, bytes);
    out.Number<2>(wire::Block::kStack, stack);
    out.Number<2>(wire::Block::kPythonStack, python_stack);
    out.Rare(wire::Block::kDescribed, described);
    out.Rare(wire::Block::kDevice, device);
  }
};

class LiveBlocks {
 public:
  // Returns the time of the change, so that it lies wholly before or after a checkpoint.
  uint64_t Change(const Block& block, uint32_t tid, bool freed);

  // Writes the retained calls and then the blocks, and returns the time at which both were so.
  uint64_t WriteAfter(RetainedCalls& calls, Lane& lane);

 private:
  struct Entry {
    Block block;
    uint64_t time = 0;  // zero: the place is free
    uint32_t tid = 0;
    bool freed = false;  // only among the changes
  };

  [[nodiscard]] size_t Home(const Block& block) const { return MixHash(0, block.address) & (entries_.size() - 1); }
  size_t Find(const Block& block);  // its place, or the free one where it belongs
  void Add(const Entry& made);
  void Remove(const Block& block);
  void ApplyChanges();

  std::mutex mutex_;
  // Between two tensors a framework has pushed the entries out of the cache. So they are probed linearly, and changed
  // in batches, whose misses overlap.
  size_t waiting_ = 0;
  std::array<Entry, 128> changes_;
  std::vector<Entry> entries_ = std::vector<Entry>(256);
  size_t live_ = 0;
};

}  // namespace culprit::shim
