// The body of every generated wrapper: find the real function, call it, and record the call unless CUPTI will.
#pragma once

#include <cupti.h>

#include <array>
#include <cstdint>

#include "shim/cupti/subscriber.h"
#include "shim/intercept/bindings.h"
#include "shim/protocol/errors.h"
#include "shim/record/recorder.h"

// A function whose arguments we do not read needs no signature, which may differ between CUDA 12 and 13. None takes a
// floating-point value, so passing on the six argument registers and enough of the stack serves them all.
#define CULPRIT_ANY_PARAMETERS uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, StackWords rest
#define CULPRIT_ANY_ARGUMENTS a, b, c, d, e, f, rest
#define CULPRIT_WRAPPER extern "C" [[gnu::visibility("default"), gnu::no_sanitize_address]]

namespace culprit::shim {

struct StackWords {
  std::array<uint64_t, 10> words;
};

inline bool HasCallback(const Target& target) {
  return recorded_by_callback[target.slot].load(std::memory_order_relaxed);
}

inline bool IsLeftOut(const Target& getter) {
  return !HasCallback(getter) && getters_are_hot.load(std::memory_order_relaxed);
}

// Of a call that has returned unrecorded.
[[gnu::noinline]] void RecordFailure(const Target& target, const void* real, const void* parameters, uint32_t result);

class Interception {
 public:
  Interception(const Target& target, const void* caller, const void* parameters);
  void Return(uint32_t result) {
    if (recorder_ != nullptr) [[unlikely]] {
      End(result);
    } else if (result == protocol::kNotPermitted) [[unlikely]] {
      NoteRefusal();
    }
  }

  template <typename Function>
  [[nodiscard]] Function* Real() const {
    return reinterpret_cast<Function*>(real_);
  }

 private:
  void Begin();
  void End(uint32_t result);
  [[gnu::cold]] void NoteRefusal();

  const Target& target_;
  const void* const parameters_;
  void* const real_;
  Recorder* recorder_ = nullptr;
  const Api* api_ = nullptr;  // set with it
};

// The whole result register is passed back, because a few functions return a pointer.
template <typename Parameters, typename... Values>
uint64_t Forward(const Target& target, const void* caller, Values... values) {
  const Parameters parameters{values...};
  Interception call(target, caller, &parameters);
  const uint64_t result = call.Real<uint64_t(Values...)>()(values...);
  call.Return(static_cast<uint32_t>(result));
  return result;
}

[[gnu::always_inline]] inline uint64_t ForwardLeftOut(const Target& target, const void* caller, uint64_t first,
                                                      uint64_t second) {
  void* const real = Bindings::Find(target, caller);
  const uint64_t result = reinterpret_cast<uint64_t (*)(uint64_t, uint64_t)>(real)(first, second);
  if (const auto code = static_cast<uint32_t>(result)) [[unlikely]]
    RecordFailure(target, real, nullptr, code);
  return result;
}

uint64_t ForwardCountedGetter(const Target& target, const void* caller, uint64_t first, uint64_t second);

// In the wrapper the target is a constant, so that none of these reads waits for another.
[[gnu::always_inline]] inline uint64_t ForwardGetter(const Target& target, const void* caller, uint64_t first,
                                                     uint64_t second) {
  if (!IsLeftOut(target)) [[unlikely]]
    return ForwardCountedGetter(target, caller, first, second);
  return ForwardLeftOut(target, caller, first, second);
}

[[gnu::no_sanitize_address]] uint64_t ForwardAny(const Target& target, const void* caller, CULPRIT_ANY_PARAMETERS);

}  // namespace culprit::shim
