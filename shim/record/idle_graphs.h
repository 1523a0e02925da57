// The executable graphs that give the GPU nothing to run.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "shim/record/open_call.h"

namespace culprit::shim {

class IdleGraphs {
 public:
  // Takes each successful call that makes or releases an executable.
  void Note(const OpenCall& call);

  [[nodiscard]] GraphContent ContentOf(uint64_t executable);

 private:
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::unordered_map<uint64_t, GraphContent> executables_;
};

}  // namespace culprit::shim
