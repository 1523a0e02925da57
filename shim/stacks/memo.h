// Recognises a stack that the thread has unwound before, without unwinding it.
//
// Unwinding is a chain of dependent table lookups. Its result is decided by where it starts and by the few words of the
// stack that it reads, so if those are as they were, so is the result; and they can be compared independently.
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

  // The words that one unwinding has read.
  class Words {
   public:
    void Restart(uintptr_t sp) {
      sp_ = sp;
      position_ = 0;
      size_ = 0;
      usable_ = true;
    }

    void Add(uintptr_t address, uintptr_t value) {
      // A word takes eight bytes: the distance from the one before it, and a value of 47 bits, as addresses are.
      const auto step = static_cast<int64_t>(address - sp_) / 8 - position_;
      position_ += step;
      if (size_ == packed_.size() || step != static_cast<int16_t>(step) || value > kValueMask || address % 8 != 0)
        return Spoil();
      packed_[size_++] = static_cast<uint64_t>(step) << kValueBits | value;
    }
    void Spoil() { usable_ = false; }

   private:
    friend StackMemo;
    uintptr_t sp_ = 0;
    int64_t position_ = 0;
    size_t size_ = 0;
    bool usable_ = true;
    std::array<uint64_t, 2 * protocol::kMaxStackDepth> packed_;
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
  static constexpr int kValueBits = 48;
  static constexpr uint64_t kValueMask = (uint64_t{1} << kValueBits) - 1;
  static constexpr size_t kBuckets = 512;

  struct Entry {
    Start start;
    uint32_t id;
    uint32_t first_word;
    uint32_t words;
    uint32_t next;  // in its bucket; like the buckets, an index plus one
  };

  static size_t BucketOf(const Start& start) { return start.sp / 16 * 0x9e3779b97f4a7c15 >> 55; }
  [[nodiscard]] bool Matches(const Entry& entry) const;
  void Clear();

  std::array<uint32_t, kBuckets> buckets_{};
  std::vector<Entry> entries_;
  std::vector<uint64_t> words_;
  uint32_t generation_ = 0;
  Scratch scratch_;
};

}  // namespace culprit::shim
