// Numbers a stream's work, and lets one of the threads that use the stream know when it may add a marker.
//
// Work takes a ticket when its call is entered. A marker may only carry a ticket once every call up to it has returned,
// so it is left to a thread that finds itself alone in the stream:
//
//   thread A                          thread B
//   TakeTicket() = 1                  TakeTicket() = 2
//                                     its launch returns; LeaveUnlessAlone() = 0, as launch 1 may not be enqueued yet
//   its launch returns;
//   LeaveUnlessAlone() = 2
//   enqueues marker 2; Leave()
#pragma once

#include <atomic>
#include <cstdint>

namespace culprit::shim {

class Turnstile {
 public:
  // Enters as well.
  uint64_t TakeTicket() { return word_.fetch_add(kTicket + kOccupant) / kTicket + 1; }
  void Enter() { word_.fetch_add(kOccupant); }
  void Leave() { word_.fetch_sub(kOccupant); }
  void Reset() { word_ = 0; }
  [[nodiscard]] uint64_t Tickets() const { return word_.load() / kTicket; }
  [[nodiscard]] bool Occupied() const { return word_.load() % kTicket != 0; }

  // Leaves and returns zero if another thread is inside, or no ticket was ever taken; otherwise stays and returns the
  // last ticket.
  uint64_t LeaveUnlessAlone() {
    uint64_t seen = word_.load();
    while (seen % kTicket > kOccupant) {
      if (word_.compare_exchange_weak(seen, seen - kOccupant)) return 0;
    }
    if (seen < kTicket) Leave();
    return seen / kTicket;
  }

 private:
  static constexpr uint64_t kOccupant = 1;
  static constexpr uint64_t kTicket = uint64_t{1} << 16;

  std::atomic<uint64_t> word_ = 0;
};

}  // namespace culprit::shim
