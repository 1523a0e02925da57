// Notices that the program keeps pointers in `__constant__` or `__device__` variables, whose types nothing shows. Only
// that fact leaves the process.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "shim/api/api.h"
#include "shim/protocol/addresses.h"
#include "shim/protocol/careful_read.h"

namespace culprit::shim {

class UploadedAddresses {
 public:
  // After a copy has succeeded. One to a variable has no destination.
  void Add(const Arguments& copy) {
    constexpr uint64_t kMostBytes = 4096;
    if (copy.handle != 0 || !copy.MayBeUpload() || copy.bytes < sizeof(uint64_t) || copy.bytes > kMostBytes || any_)
      return;
    std::vector<uint64_t> words(copy.bytes / sizeof(uint64_t));
    protocol::ReadCarefully(copy.source, words.data(), words.size() * sizeof(uint64_t));
    if (std::ranges::any_of(words, protocol::LooksLikeAddress)) any_ = true;
  }

  [[nodiscard]] bool any() const { return any_; }

 private:
  std::atomic<bool> any_ = false;
};

}  // namespace culprit::shim
