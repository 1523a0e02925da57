// Holds off a fork by any other thread. The child would inherit a lock that nobody in it will release: glibc does not
// reset the one that dl_iterate_phdr takes.
#pragma once

#include <pthread.h>

#include <mutex>

namespace culprit::shim {

class ForkGuard {
 public:
  static void Install() {
    pthread_atfork([] { mutex_.lock(); }, [] { mutex_.unlock(); }, [] { mutex_.unlock(); });
  }

 private:
  static inline std::mutex mutex_;
  std::lock_guard<std::mutex> lock_{mutex_};
};

}  // namespace culprit::shim
