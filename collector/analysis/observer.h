// For views that show more than the report holds: the call log and the timelines.
#pragma once

#include <cstdint>
#include <string_view>

#include "collector/evidence/holdings.h"
#include "collector/ingest/call.h"
#include "collector/ingest/definitions.h"
#include "collector/symbols/sites.h"

namespace culprit {

// Valid until the process's OnProcessEnd returns.
struct ProcessView {
  size_t index;  // in Report::processes
  const Definitions& definitions;
  Sites& sites;
  const Holdings& holdings;
};

// A call held its thread until some GPU work had finished.
struct ObservedWait {
  bool hidden = false;  // the user's code did not ask for it
  uint64_t waited_ns = 0;
  uint32_t stream = 0;
  uint64_t work_call = 0;  // the number of the call that enqueued the last work waited for
};

// Processes come one after the other, and each one's events in the order of time.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void OnProcessBegin(const ProcessView& /*process*/) {}

  // When it returns; calls that never did come last.
  virtual void OnCall(const ProcessView& /*process*/, const Call& /*call*/) {}

  // Just before the waiting call's OnCall.
  virtual void OnWait(const ProcessView& /*process*/, const Call& /*call*/, const ObservedWait& /*wait*/) {}

  // An object came to life, or its life ended. `resource` is one of kResourceNames.
  virtual void OnObject(const ProcessView& /*process*/, const CallRef& /*creation*/, std::string_view /*resource*/,
                        uint64_t /*bytes*/, bool /*alive*/, uint64_t /*time*/) {}

  // Device memory came to be held, or ceased to be. A pool counts by its blocks, where those are seen.
  virtual void OnMemory(const ProcessView& /*process*/, const Holding& /*change*/, bool /*alive*/, uint64_t /*time*/) {}

  // The stream's work up to this ticket is known to have finished by this time.
  virtual void OnProgress(const ProcessView& /*process*/, uint32_t /*stream*/, uint64_t /*ticket*/, uint64_t /*time*/) {
  }

  // With --gpu-times: when the work of the call with this number really ran. It comes some time after that call's
  // OnCall, and for a graph launch once for each node.
  virtual void OnGpuTime(const ProcessView& /*process*/, uint64_t /*call*/, uint64_t /*start*/, uint64_t /*end*/) {}

  virtual void OnProcessEnd(const ProcessView& /*process*/) {}
};

}  // namespace culprit
