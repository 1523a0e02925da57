#include "shim/cupti/runtime_launches.h"

#include <utility>

#include "shim/cupti/driver_launches.h"
#include "shim/cupti/subscriber.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {

[[gnu::hot]] void RuntimeLaunches::CheckKernel(uint32_t slot, const void* parameters) {
  if (thread_recorder == nullptr || !thread_recorder->KnowsKernel(*FindApi(slot), parameters)) [[unlikely]]
    SwitchAllOn();
}

void RuntimeLaunches::Count(const Api& api) {
  if (!wrapped_) return KeepOn(api);
  if (!watching_ || !DriverLaunches::AreOnForGood() || RunningTracer()->streams.AnyGreenContext()) return;
  if (++repeats_ > kHotLaunches) SwitchOff(api);
}

void RuntimeLaunches::SwitchAllOn() {
  repeats_ = 0;
  Tracer* const tracer = RunningTracer();
  if (!any_off_ || tracer == nullptr) return;
  const KeepErrno keep_errno;
  const std::lock_guard lock(tracer->switching_callbacks);
  for (const Api& api : AllApis()) {
    if (states_[api.slot] != State::kOff) continue;
    RestoreCallback(api);
    states_[api.slot] = State::kCounting;
  }
  any_off_ = false;
}

void RuntimeLaunches::SwitchOff(const Api& api) {
  Tracer& tracer = *RunningTracer();
  const std::lock_guard lock(tracer.switching_callbacks);
  if (states_[api.slot] != State::kCounting) return;
  static bool said = false;
  if (!std::exchange(said, true)) {
    tracer.definitions.Write(wire::Record::kSources, 0,
                             [](Encoder& out) { out.Number(wire::Sources::kLaunchesByWrappers, true); });
  }
  any_off_ = true;
  states_[api.slot] = State::kOff;
  DropCallback(api);
}

void RuntimeLaunches::KeepOn(const Api& api) {
  const std::lock_guard lock(RunningTracer()->switching_callbacks);
  if (states_[api.slot].exchange(State::kOnForGood) == State::kOff) RestoreCallback(api);
}

}  // namespace culprit::shim
