// How much of the program's memory the shim may read in order to fingerprint the sources of uploads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "shim/transport/definitions.h"

namespace culprit::shim {

class FingerprintBudget {
 public:
  static constexpr uint64_t kLargestSource = uint64_t{256} << 10;

  explicit FingerprintBudget(Definitions& definitions) : definitions_(definitions) {}

  // Pays for both readings of one source.
  bool Spend(uint64_t bytes, uint64_t now) {
    constexpr uint64_t kNsPerByte = 128;  // 8 MB of sources a second
    constexpr uint64_t kBurstNs = kNsPerByte * (4 << 20);
    constexpr uint64_t kLeastBytes = 8 << 10;  // what a reading costs however small it is
    const uint64_t paid_until = std::max(paid_until_.load(std::memory_order_relaxed), now);
    if (bytes > kLargestSource || paid_until - now > kBurstNs) return Refuse();
    paid_until_ = paid_until + std::max(bytes, kLeastBytes) * kNsPerByte;
    return true;
  }

  bool Refuse() {
    if (!refused_.load(std::memory_order_relaxed) && !refused_.exchange(true)) {
      definitions_.Write(wire::Record::kSources, 0,
                         [](Encoder& out) { out.Number(wire::Sources::kUncheckedUploads, true); });
    }
    return false;
  }

 private:
  Definitions& definitions_;
  std::atomic<uint64_t> paid_until_ = 0;
  std::atomic<bool> refused_ = false;
};

}  // namespace culprit::shim
