// Recognises a stack that the thread has unwound before, without unwinding it.
//
// Unwinding is a chain of dependent table lookups. Its result is decided by where it starts and by the few words of the
// stack that it reads, so if those are as they were, so is the result; and they can be read independently. Only
// their places and a 64-bit hash are kept: the words of a PyTorch step would push much of PyTorch out of the cache.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "shim/protocol/layout.h"

namespace culprit::shim {

class StackMemo {
 public:
  struct Start {
    uintptr_t sp;
    uintptr_t first_frame;
    uintptr_t function;
    bool operator==(const Start&) const = default;
  };

  // The words that one unwinding has read, each by its distance from the one before it.
  class Words {
   public:
    void Restart(uintptr_t sp) {
      sp_ = sp;
      position_ = 0;
      size_ = 0;
      usable_ = true;
    }

    void Add(uintptr_t address) {
      const auto step = static_cast<int64_t>(address - sp_) / 8 - position_;
      position_ += step;
      if (size_ == steps_.size() || step != static_cast<int16_t>(step) || address % 8 != 0) return Spoil();
      steps_[size_++] = static_cast<int16_t>(step);
    }
    void Spoil() { usable_ = false; }

   private:
    friend StackMemo;
    uintptr_t sp_ = 0;
    int64_t position_ = 0;
    size_t size_ = 0;
    bool usable_ = true;
    std::array<int16_t, 2 * protocol::kMaxStackDepth> steps_;
  };

  // Room for one unwinding. It is here because the thread's stack may be small.
  struct Scratch {
    Words words;
    std::array<uintptr_t, protocol::kMaxStackDepth> pcs;
  };
  Scratch& scratch() { return scratch_; }

  // The stack's id, or zero. `start.sp` must lie in the thread's own stack.
  uint32_t Find(const Start& start, uint32_t generation);
  void Add(const Start& start, const Words& words, uint32_t id);

 private:
  static constexpr size_t kBuckets = 512;

  // The links are an index plus one.
  struct alignas(64) Entry {
    Start start;
    uint64_t hash;
    uint32_t id;
    uint32_t first_step;
    uint32_t steps;
    uint32_t next;       // in its bucket
    uint32_t successor;  // the stack that followed it last time, as it will again in a loop
  };

  static size_t BucketOf(const Start& start) { return start.sp / 16 * 0x9e3779b97f4a7c15 >> 55; }
  [[nodiscard]] uint64_t HashNow(const Entry& entry) const;
  [[nodiscard]] bool Matches(uint32_t link, const Start& start) const;
  uint32_t MoveTo(uint32_t link);
  void Clear();

  std::vector<Entry> entries_;
  std::vector<int16_t> steps_;
  uint32_t last_ = 0;
  uint32_t generation_ = 0;
  std::array<uint32_t, kBuckets> buckets_{};
  Scratch scratch_;
};

}  // namespace culprit::shim
