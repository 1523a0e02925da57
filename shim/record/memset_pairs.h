// Learns which of a thread's small memsets are always followed at once by a kernel, as those are that clear the
// counters of a reduction or a matrix product. Such a memset has no word, and needs no marker either: the kernel's
// start shows its end.
//
// If the kernel fails to come after all, the marker is added ahead of the stream's next work or event, and later
// memsets from the same stack keep theirs.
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
    stream_ = memset.stream;
    stream_id_ = memset.StreamId();
    ticket_ = memset.ticket;
    deadline_ns_ = protocol::ClockNs() + kAtOnceNs;
    return Expected();
  }

  // At each call's entry. If it is the launch behind a memset that has no marker, returns that one's ticket; else zero.
  uint64_t Close(const OpenCall& call) {
    if (site_ == nullptr || (call.stream == nullptr && !call.can_block)) [[likely]]
      return 0;
    const bool unmarked = Expected();
    const bool paired = call.api->op == Op::kLaunch && !call.can_block && call.StreamId() == stream_id_;
    if (!paired && unmarked) {
      site_->misled = true;
      if (stream_->id == stream_id_) stream_->deferred = true;
    }
    // A thread can be late because it has lost its core, so that alone only starts the count anew.
    site_->pairs = paired && protocol::ClockNs() < deadline_ns_ ? site_->pairs + (unmarked ? 0 : 1) : 0;
    site_ = nullptr;
    return paired && unmarked ? ticket_ : 0;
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
  Stream* stream_ = nullptr;
  uint32_t stream_id_ = 0;
  uint64_t ticket_ = 0;
  uint64_t deadline_ns_ = 0;
  std::array<Site, 256> sites_{};
};

}  // namespace culprit::shim
