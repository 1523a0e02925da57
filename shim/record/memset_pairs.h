// Learns which of a thread's small memsets are always followed at once by a kernel, as those are that clear the
// counters of a reduction or a matrix product. Such a memset has no word, and needs no marker either: the kernel's
// start shows its end.
//
// If the kernel fails to come after all, the memset shares the next witness of its stream, and later ones from the
// same stack keep their markers.
#pragma once

#include <array>
#include <cstdint>

#include "shim/protocol/layout.h"
#include "shim/record/open_call.h"

namespace culprit::shim {

class MemsetPairs {
 public:
  // After a memset that left no word. Returns whether to leave its marker out.
  bool Open(const OpenCall& memset) {
    site_ = &sites_[memset.native_stack % sites_.size()];
    if (site_->stack != memset.native_stack) *site_ = {memset.native_stack};
    stream_ = memset.StreamId();
    ticket_ = memset.ticket;
    deadline_ns_ = protocol::ClockNs() + kAtOnceNs;
    return Expected();
  }

  // For each call, once it has its ticket. Returns whether it is the launch behind a memset that has no marker.
  bool Closes(const OpenCall& call) {
    if (site_ == nullptr || (call.stream == nullptr && !call.can_block)) [[likely]]
      return false;
    const bool unmarked = Expected();
    const bool paired =
        call.api->op == Op::kLaunch && !call.can_block && call.StreamId() == stream_ && call.ticket == ticket_ + 1;
    if (!paired && unmarked) site_->misled = true;
    // A thread can be late because it has lost its core, so that alone only starts the count anew.
    site_->pairs = paired && protocol::ClockNs() < deadline_ns_ ? site_->pairs + (unmarked ? 0 : 1) : 0;
    site_ = nullptr;
    return paired && unmarked;
  }

 private:
  static constexpr uint16_t kPairsInARow = 8;
  static constexpr uint64_t kAtOnceNs = 200'000;

  struct Site {
    uint32_t stack = 0;
    uint16_t pairs = 0;
    bool misled = false;
  };

  [[nodiscard]] bool Expected() const { return site_->pairs == kPairsInARow && !site_->misled; }

  Site* site_ = nullptr;  // of the last memset, until another call that concerns a stream
  uint32_t stream_ = 0;
  uint64_t ticket_ = 0;
  uint64_t deadline_ns_ = 0;
  std::array<Site, 256> sites_{};
};

}  // namespace culprit::shim
