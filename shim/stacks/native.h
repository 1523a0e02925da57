// Unwinds the calling thread's stack and names it by a number.
#pragma once

#include <cstdint>
#include <mutex>

#include "shim/containers/intern_table.h"
#include "shim/stacks/frame_rule.h"
#include "shim/stacks/memo.h"
#include "shim/stacks/modules.h"

namespace culprit::shim {

struct StackBounds {
  uintptr_t low = 0;
  uintptr_t high = 0;

  static StackBounds OfThisThread();
};

// Where a call's stack starts.
struct Origin {
  // An address in the stack frame of the CUDA function, or of our wrapper for it. Frames further in are left out.
  const void* frame = nullptr;
  // The CUDA function, when it is not on the stack because our wrapper is.
  const void* function = nullptr;
};

class NativeStacks {
 public:
  explicit NativeStacks(Definitions& definitions) : definitions_(definitions), modules_(definitions) {}

  uint32_t Capture(const StackBounds& bounds, Origin origin, StackMemo& memo);

  // Another library may take the addresses of one that has gone, and a known address is not looked at again.
  void OnUnload();

  // It has changed once a stack has passed through a newly loaded object.
  [[nodiscard]] uint64_t loads_seen() const { return modules_.loads(); }

 private:
  [[gnu::cold]] FrameRule LearnRule(uintptr_t pc);
  [[gnu::cold]] uint32_t Define(uint64_t hash, const uintptr_t* pcs, size_t depth);
  void RefreshModules();

  Definitions& definitions_;
  std::mutex mutex_;
  Modules modules_;
  InternTable rules_;
  InternTable ids_;  // by a 64-bit hash of the addresses
  uint32_t last_id_ = 0;
  std::atomic<uint32_t> generation_ = 0;  // changes when addresses may have got new meanings
};

}  // namespace culprit::shim
