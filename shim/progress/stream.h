// What the shim keeps for each context and stream.
#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "shim/protocol/wire.h"

namespace culprit::shim {

struct Context {
  uint32_t id = 0;
  CUcontext handle = nullptr;
  std::atomic<bool> described = false;
  std::atomic<bool> refuses_markers = false;
  std::vector<uint32_t> free_slots;  // guarded by Markers
};

// Work takes a ticket when its call is entered. A marker may only carry a ticket once every call up to it has returned,
// so it is left to a thread that finds itself alone in the stream.
struct alignas(64) Stream {
  static constexpr uint64_t kOccupant = 1;
  static constexpr uint64_t kTicket = uint64_t{1} << 16;

  uint64_t TakeTicket() { return turnstile.fetch_add(kTicket + kOccupant) / kTicket + 1; }
  void Enter() { turnstile.fetch_add(kOccupant); }
  void Leave() { turnstile.fetch_sub(kOccupant); }
  [[nodiscard]] uint64_t Tickets() const { return turnstile.load() / kTicket; }
  [[nodiscard]] bool Occupied() const { return turnstile.load() % kTicket != 0; }

  // Leaves and returns zero if another thread is inside; otherwise stays and returns the last ticket.
  uint64_t LeaveUnlessAlone() {
    uint64_t seen = turnstile.load();
    while (seen % kTicket > kOccupant) {
      if (turnstile.compare_exchange_weak(seen, seen - kOccupant)) return 0;
    }
    if (seen < kTicket) Leave();
    return seen / kTicket;
  }

  std::atomic<uint64_t> turnstile = 0;
  std::atomic<uint64_t> marked = 0;    // the value of the last marker issued
  std::atomic<bool> deferred = false;  // the last kernel's marker was put off, so as not to part it from a dependent
  std::atomic<uint32_t> id = 0;        // these two are read by samplers, also while the stream is being reused
  std::atomic<uint32_t> slot = 0;
  CUdeviceptr slot_address = 0;
  uint32_t slot_epoch = 0;
  std::atomic<wire::StreamKind> kind = wire::StreamKind::kBlocking;
  std::atomic<Context*> context = nullptr;
  CUstream handle = nullptr;
  uint64_t key = 0;
  uint64_t capture = 0;
  std::atomic<Stream*> capturing = nullptr;  // what stands for this stream in the capture that it last joined
};

}  // namespace culprit::shim
