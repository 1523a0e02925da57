// Switches the callbacks of the driver's launches off while they can only repeat the runtime's, which halves a launch's
// callbacks. They go off only while the process has one thread that uses CUDA.
//
// They are needed for a kernel's first launch, which shows what the runtime's name for it stands for; and by a program
// that launches through the driver. That takes a handle, so they stay on for good once the program loads code itself,
// asks the runtime for a handle, or makes any call to the driver that the runtime would not have made.
//
// The runtime's own loading of a kernel looks like the program's (record/failure_notes.h). It is told by its image, and
// by being followed at once by the runtime's first use of a kernel.
#pragma once

#include <atomic>
#include <cstdint>

#include "shim/record/open_call.h"

namespace culprit::shim {

class DriverLaunches {
 public:
  // Only if every call of the process will be seen.
  static void Watch() { state_ = State::kCounting; }

  // Of each call that is not nested. A newer function is one that our headers lack.
  static void Enter(const OpenCall& call, bool newer) {
    const State state = state_.load(std::memory_order_relaxed);
    if (state == State::kOnForGood) return;
    if (state != State::kOff || call.kernel == nullptr || call.api->driver) [[unlikely]]
      Judge(call, newer);
  }
  static void Exit(const Api& api, const Arguments& arguments) {
    if (holding_) [[unlikely]]
      GoOn(api, arguments);
  }

 private:
  enum class State : uint8_t { kOnForGood, kCounting, kOff };

  static void Judge(const OpenCall& call, bool newer);
  [[gnu::cold]] static void GoOn(const Api& api, const Arguments& arguments);
  [[gnu::cold]] static void SwitchOn(State next);
  [[gnu::cold]] static void SwitchOff();

  static inline std::atomic<State> state_ = State::kOnForGood;
  static inline std::atomic<uint32_t> repeats_ = 0;  // launches since a thread last needed the callbacks
  static inline thread_local bool holding_ = false;  // between the loading of a kernel and its first use
};

}  // namespace culprit::shim
