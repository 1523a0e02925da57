// The blocks that pools have given out and not taken back, so that a trace can drop its old records and still show
// them.
#pragma once

#include <atomic>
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
  // Ahead of Add or Remove. It takes no lock, so the place may be out of date; it is not read.
  void Prefetch(const Block& block) const {
    const size_t home = MixHash(0, block.address) & mask_.load(std::memory_order_relaxed);
    const uintptr_t place = start_.load(std::memory_order_relaxed) + home * sizeof(Entry);
    for (const uintptr_t line : {0, 64, 128}) __builtin_prefetch(reinterpret_cast<void*>(place + line), 1);
  }

  // These two return the time of the change, so that each lies wholly before or after a checkpoint.
  uint64_t Add(const Block& block, uint32_t tid);
  uint64_t Remove(const Block& block);

  // Writes the retained calls and then the blocks, and returns the time at which both were so.
  uint64_t WriteAfter(RetainedCalls& calls, Lane& lane);

 private:
  struct Entry {
    Block block;
    uint64_t time = 0;  // zero: the place is free
    uint32_t tid = 0;
  };

  [[nodiscard]] size_t Home(const Block& block) const { return MixHash(0, block.address) & (entries_.size() - 1); }
  size_t Find(const Block& block);  // its place, or the free one where it belongs

  std::mutex mutex_;
  // Probed linearly: between two tensors a framework has pushed this out of the cache, and a node would cost three
  // misses.
  std::vector<Entry> entries_ = std::vector<Entry>(256);
  size_t live_ = 0;
  std::atomic<uintptr_t> start_ = reinterpret_cast<uintptr_t>(entries_.data());
  std::atomic<size_t> mask_ = entries_.size() - 1;
};

}  // namespace culprit::shim
