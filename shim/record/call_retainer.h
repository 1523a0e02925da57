// Copies the records of those of a thread's calls that may have to outlive the dropping of old chunks.
#pragma once

#include <cstdint>

#include "shim/record/open_call.h"
#include "shim/record/recording.h"

namespace culprit::shim {

class CallRetainer {
 public:
  CallRetainer(Recording& recording, Lane& lane) : recording_(recording), lane_(lane) {}

  // Before the call's first record, and after its last.
  void Begin(const OpenCall& call);
  void End(const OpenCall& call, uint32_t result) {
    if (copy_ != nullptr || !taken_.empty()) HandOver(call, result);
  }

 private:
  void HandOver(const OpenCall& call, uint32_t result);

  Recording& recording_;
  Lane& lane_;
  RetainedCalls::Kept copy_;
  RetainedCalls::Taken taken_;
  uint64_t capture_ = 0;
};

}  // namespace culprit::shim
