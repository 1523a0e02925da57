// Switches the callbacks of one of the runtime's launch functions off while its wrapper can record the same. That
// halves a launch's callbacks in a program which needs those of the driver's launches (driver_launches.h), as PyTorch
// does.
//
// A static runtime passes no wrapper, so a function that one has called keeps its callbacks for good. All come back
// for a kernel's first launch: when code is loaded, and when a wrapper or the driver meets a kernel that is new.
// Should a static runtime launch without them, the driver's callbacks record that, under the driver's name.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "shim/record/open_call.h"

namespace culprit::shim {

class RuntimeLaunches {
 public:
  // Only if every call of the process will be seen.
  static void Watch() { watching_ = true; }

  // Lasts as long as a wrapper's call to a launch function.
  class Wrapper {
   public:
    Wrapper(uint32_t slot, const void* parameters) {
      wrapped_ = true;
      if (states_[slot].load(std::memory_order_relaxed) == State::kOff) CheckKernel(slot, parameters);
    }
    ~Wrapper() { wrapped_ = false; }
    Wrapper(const Wrapper&) = delete;
    Wrapper& operator=(const Wrapper&) = delete;
  };

  // Of each call that a callback opens.
  static void Enter(const OpenCall& call) {
    const Api& api = *call.api;
    const bool launch = api.op == Op::kLaunch;
    if (api.loads_code || (launch && call.can_block)) [[unlikely]]
      SwitchAllOn();
    if (launch && !api.driver && states_[api.slot].load(std::memory_order_relaxed) != State::kOnForGood) Count(api);
  }

 private:
  enum class State : uint8_t { kCounting, kOff, kOnForGood };

  static void CheckKernel(uint32_t slot, const void* parameters);
  static void Count(const Api& api);
  [[gnu::cold]] static void SwitchAllOn();
  [[gnu::cold]] static void SwitchOff(const Api& api);
  [[gnu::cold]] static void KeepOn(const Api& api);

  static inline std::atomic<bool> watching_ = false;
  static inline std::atomic<bool> any_off_ = false;
  static inline std::atomic<uint32_t> repeats_ = 0;  // launches through wrappers since a kernel was last new
  static inline std::array<std::atomic<State>, kApiSlots> states_;
  static inline thread_local bool wrapped_ = false;
};

}  // namespace culprit::shim
