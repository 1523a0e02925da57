#include "shim/cupti/driver_launches.h"

#include <utility>

#include "shim/cupti/subscriber.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

constexpr uint32_t kHotLaunches = 1000;

bool MayLaunchByDriver(const Api& api) {
  if (api.driver) return !api.loads_code && !api.starts_runtime && !api.late_getter;
  return api.gives_kernel || api.Creates(Resource::kModule) || api.op == Op::kUnknown;
}

void ForEachLaunch(void (*change)(const Api&)) {
  for (const Api& api : AllApis()) {
    if (api.driver && api.op == Op::kLaunch) change(api);
  }
}

}  // namespace

void DriverLaunches::Judge(const OpenCall& call, bool newer) {
  const Api& api = *call.api;
  const bool needs_them = api.loads_code || (api.op == Op::kLaunch && call.kernel == nullptr);
  const bool first_use = api.waits == Waits::kFirstUse && call.can_block;
  if (newer || MayLaunchByDriver(api) || (holding_ && !needs_them && !first_use)) {
    SwitchOn(State::kOnForGood);
  } else if (needs_them) {
    holding_ = true;
    SwitchOn(State::kCounting);
  } else if (api.op == Op::kLaunch && !holding_ && RunningTracer()->MayDropDriverCallbacks() &&
             ++repeats_ >= kHotLaunches) {
    SwitchOff();
  }
}

void DriverLaunches::GoOn(const Api& api, const Arguments& arguments) {
  if (api.Creates(Resource::kModule) && !arguments.implicit) SwitchOn(State::kOnForGood);
  if (!api.loads_code) holding_ = false;
}

void DriverLaunches::SwitchOn(State next) {
  const std::lock_guard lock(RunningTracer()->switching_callbacks);
  repeats_ = 0;
  if (state_ == State::kOff) ForEachLaunch(RestoreCallback);
  if (state_ != State::kOnForGood) state_ = next;
}

void DriverLaunches::SwitchOff() {
  Tracer& tracer = *RunningTracer();
  const std::lock_guard lock(tracer.switching_callbacks);
  if (state_ != State::kCounting || !tracer.MayDropDriverCallbacks()) return;
  static bool said = false;
  if (!std::exchange(said, true)) {
    tracer.definitions.Write(wire::Record::kSources, 0,
                             [](Encoder& out) { out.Number(wire::Sources::kRuntimeLaunchesOnly, true); });
  }
  ForEachLaunch(DropCallback);
  state_ = State::kOff;
}

}  // namespace culprit::shim
