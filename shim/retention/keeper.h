// Hands one thread's calls to the ledger.
#pragma once

#include <cstdint>

#include "shim/progress/stream.h"
#include "shim/retention/ledger.h"

namespace culprit::shim {

struct Tracer;

class Keeper {
 public:
  Keeper(Tracer& tracer, Lane& lane) : tracer_(tracer), lane_(lane) {}

  // Before the call's first record, and after its last.
  void Begin(const Api& api, const Arguments& arguments, const Stream* stream);
  void End(const Api& api, const Arguments& arguments, const Stream* stream, uint32_t result, uint32_t context,
           uint32_t destroyed_context);

 private:
  Tracer& tracer_;
  Lane& lane_;
  Ledger::Kept call_;
  Ledger::Taken taken_;
  uint64_t capture_ = 0;
};

}  // namespace culprit::shim
