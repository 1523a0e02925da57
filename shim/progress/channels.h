// Keeps markers from holding up the work of other streams.
//
// A context's streams share a few channels to the GPU, and a marker blocks its channel until the work ahead of it has
// ended. Once all are blocked, a kernel on a further stream cannot start, and one that waits for it never ends.
// With driver 580.178 on an H100 and an H200, no kernel that was alone in its stream was held up while half of the
// channels, and at least three, were free. With six of eight blocked, two of four or one of three, some were. A marker
// right behind a copy to or from the host held up no kernel.
//
// Work that waits for earlier work in its stream takes a channel too. So with more busy streams than channels, even
// one marker can hold up a kernel.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace culprit::shim {

struct Stream;

// The streams of one context that may have a marker waiting behind the program's code or a wait.
class Channels {
 public:
  // For the number in CUDA_DEVICE_MAX_CONNECTIONS, where zero stands for none, as it does for the driver.
  static constexpr uint32_t Count(uint32_t connections) {
    return connections == 0 ? kUsual : std::min(connections, kMost);
  }

  static constexpr uint32_t MostBlocked(uint32_t channels) {
    return channels > kFewestFree ? std::min(channels / 2, channels - kFewestFree) : 0;
  }

  // Returns whether the stream is, or has now become, one of the `most` that may block a channel.
  template <typename HasPassed>
  bool Claim(const Stream& stream, uint32_t most, HasPassed has_passed) {
    const auto holders = std::span(holders_).first(most);
    return std::ranges::any_of(holders, [&](const Holder& holder) { return holder == &stream; }) ||
           std::ranges::any_of(holders, [&](Holder& holder) {
             const Stream* former = holder;
             return (former == nullptr || has_passed(*former)) && holder.compare_exchange_strong(former, &stream);
           });
  }

 private:
  using Holder = std::atomic<const Stream*>;

  static constexpr uint32_t kUsual = 8;
  static constexpr uint32_t kMost = 32;
  static constexpr uint32_t kFewestFree = 3;

  std::array<Holder, kMost / 2> holders_{};
};

}  // namespace culprit::shim
