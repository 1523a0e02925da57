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
  void Begin(const OpenCall& call) {
    const bool ordinary_work = call.ticket != 0 && call.stream->capture == 0;
    if (!ordinary_work || Holds()) [[unlikely]]
      StartCopy(call);  // something is left if the last call never returned
  }
  void End(const OpenCall& call, uint32_t result) {
    if (Holds()) [[unlikely]]
      HandOver(call, result);
  }

 private:
  [[nodiscard]] bool Holds() const { return copy_ != nullptr || !taken_.empty(); }
  void StartCopy(const OpenCall& call);
  void HandOver(const OpenCall& call, uint32_t result);

  Recording& recording_;
  Lane& lane_;
  RetainedCalls::Kept copy_;
  RetainedCalls::Taken taken_;
  uint64_t capture_ = 0;
};

}  // namespace culprit::shim
