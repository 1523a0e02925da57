// The blocks that pools have given out and not taken back, so that a trace can drop its old records and still show them.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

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

  void Write(Encoder& out) const {
    out.Number(wire::Block::kAddress, address);
    out.Number(wire::Block::kBytes, bytes);
    out.Number(wire::Block::kStack, stack);
    out.Number(wire::Block::kPythonStack, python_stack);
    out.Number(wire::Block::kDescribed, described);
    out.Number(wire::Block::kDevice, device);
  }
};

class LiveBlocks {
 public:
  // These two return the time of the change, so that each lies wholly before or after a checkpoint.
  uint64_t Add(const Block& block, uint32_t tid);
  uint64_t Remove(const Block& block);

  // Writes the retained calls and then the blocks, and returns the time at which both were so.
  uint64_t WriteAfter(RetainedCalls& calls, Lane& lane);

 private:
  struct Entry {
    Block block;
    uint64_t time;
    uint32_t tid;
  };
  using Entries = std::unordered_map<uint64_t, Entry>;

  static uint64_t KeyOf(const Block& block) { return block.address << 1 | (block.described ? 1 : 0); }

  std::mutex mutex_;
  Entries entries_;
  std::vector<Entries::node_type> spare_;  // so that a steady loop allocates nothing
};

}  // namespace culprit::shim
