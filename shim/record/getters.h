// A getter's success tells nothing, and a framework makes twenty for each launch. cupti/hot_getters.h leaves them out.
// cudaGetLastError is one only while no failure waits to be read, so those are counted here.
#pragma once

#include <atomic>
#include <cstdint>

#include "shim/api/api.h"

namespace culprit::shim {

// From then on, a getter that no callback records is recorded only if it fails.
inline std::atomic<bool> getters_are_hot = false;

struct Getters {
  std::atomic<uint32_t> calls = 0;  // since a callback was last restored
  std::atomic<uint64_t> unread_failures = 0;
  const Api* dropped_check = nullptr;  // these two are guarded by Tracer::switching_callbacks
  bool any_failure = false;
};

// One thread's share of them. Each copy of the runtime has its own last error, so no failure is taken for overwritten.
class UnreadFailures {
 public:
  explicit UnreadFailures(Getters& getters) : getters_(getters) {}
  ~UnreadFailures() { getters_.unread_failures -= count_; }
  UnreadFailures(const UnreadFailures&) = delete;
  UnreadFailures& operator=(const UnreadFailures&) = delete;

  void OnFailure(const Api& api) {
    if (!api.driver && !api.traits().reads_last_error) {
      ++count_;
      ++getters_.unread_failures;
    } else if (api.op == Op::kGetLastError && count_ != 0) {
      --count_;
      --getters_.unread_failures;
    }
  }

 private:
  Getters& getters_;
  uint64_t count_ = 0;
};

}  // namespace culprit::shim
