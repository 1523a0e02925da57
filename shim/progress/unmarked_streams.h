// With a marker interval above one: the streams whose last work may have no marker yet.
//
// A thread that adds a marker to a stream which its own call does not name must know that the stream is neither being
// destroyed nor starting to be captured. Those who do either hold the visitor off. Listing a stream takes no lock.
#pragma once

#include <atomic>
#include <mutex>

#include "shim/progress/stream.h"

namespace culprit::shim {

class UnmarkedStreams {
 public:
  void Add(Stream& stream) {
    if (stream.listed || stream.listed.exchange(true)) return;
    stream.next_listed = first_.load();
    while (!first_.compare_exchange_weak(stream.next_listed, &stream)) {
    }
  }

  [[nodiscard]] bool Any() const { return first_.load(std::memory_order_relaxed) != nullptr; }

  [[nodiscard]] std::unique_lock<std::mutex> HoldOff() { return std::unique_lock(mutex_); }

  // A stream stays listed if `mark` returns false. Does nothing while another thread is at it: that one may be held in
  // a full queue.
  template <typename Mark>
  void Visit(Mark mark) {
    if (!Any()) return;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    for (Stream* next = lock ? first_.exchange(nullptr) : nullptr; next != nullptr;) {
      Stream& stream = *next;
      next = stream.next_listed;
      stream.listed = false;
      if (stream.key != 0 && !mark(stream)) Add(stream);
    }
  }

 private:
  std::atomic<Stream*> first_ = nullptr;
  std::mutex mutex_;
};

}  // namespace culprit::shim
