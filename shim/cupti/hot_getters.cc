#include "shim/cupti/hot_getters.h"

#include <utility>

#include "shim/cupti/subscriber.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {

void CountGetter(const Api& api) {
  constexpr uint32_t kHotCalls = 1000;
  Tracer* const tracer = RunningTracer();
  if (tracer == nullptr || tracer->settings.all_calls) return;
  Getters& getters = tracer->getters;
  const bool check = api.traits().reads_last_error;
  const auto needed = [&] { return check && getters.unread_failures != 0; };
  if (needed() || ++getters.calls <= kHotCalls) return;
  const KeepErrno keep_errno;
  if (ThisRecorder() == nullptr) return;
  const std::lock_guard lock(tracer->switching_callbacks);
  if (needed()) return;
  if (!getters_are_hot.exchange(true)) {
    tracer->definitions.Write(wire::Record::kSources, 0,
                              [](Encoder& out) { out.Number(wire::Sources::kGettersLeftOut, true); });
    for (const Api& each : AllApis()) {
      if (each.driver && !tracer->MayDropDriverCallbacks()) continue;
      if (each.late_getter && (each.op != Op::kDescribeError || !getters.any_failure)) DropCallback(each);
    }
  }
  DropCallback(api);
  if (check) getters.dropped_check = &api;
}

void RestoreErrorChecks(const Api& failed) {
  Tracer& tracer = *RunningTracer();
  Getters& getters = tracer.getters;
  const std::lock_guard lock(tracer.switching_callbacks);
  if (!std::exchange(getters.any_failure, true) && getters_are_hot) {
    for (const Api& each : AllApis()) {
      if (each.late_getter && each.op == Op::kDescribeError) RestoreCallback(each);
    }
  }
  if (failed.driver) return;
  if (const Api* check = std::exchange(getters.dropped_check, nullptr)) {
    getters.calls = 0;
    RestoreCallback(*check);
  }
}

}  // namespace culprit::shim
