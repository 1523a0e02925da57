#include "shim/intercept/forward.h"

#include <utility>

#include "shim/cupti/hot_getters.h"
#include "shim/pools/pytorch.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {

void RecordFailure(const Target& target, const void* real, const void* parameters, uint32_t result) {
  const KeepErrno keep_errno;
  const CallView call{*FindApi(target.slot), parameters, {&keep_errno, real}};
  Recorder* const recorder = ThisRecorder();
  if (recorder == nullptr || recorder->IsNested(call.origin.frame)) return;
  recorder->Enter(call);
  recorder->Exit(call, result);
}

[[gnu::hot]] Interception::Interception(const Target& target, const void* caller, const void* parameters)
    : target_(target), parameters_(parameters), real_(Bindings::Find(target, caller)) {
  if (!HasCallback(target)) [[unlikely]]
    Begin();
}

[[gnu::noinline]] void Interception::Begin() {
  Recorder* recorder = ThisRecorder();
  if (recorder == nullptr || recorder->IsNested(this)) return;
  recorder_ = recorder;
  api_ = FindApi(target_.slot);
  const KeepErrno keep_errno;
  // The driver is only asked for names where no other tool is watching it.
  const bool named = api_->op == Op::kLaunch && GetSettings().cupti == protocol::kCuptiOff &&
                     std::string_view(target_.name.data()).starts_with("__");
  recorder->Enter({*api_, parameters_, {this, real_}, nullptr, 0, named});
  TapPyTorch(*api_);
}

void Interception::End(uint32_t result) {
  const KeepErrno keep_errno;
  const CallView call{*api_, parameters_, {this, real_}};
  if (recorder_ != thread_recorder || !recorder_->IsOpen(api_->slot, this)) return;
  recorder_->Exit(call, api_->no_result ? 0 : result);
  // The program may have cleared the variable by which the driver finds us.
  static std::atomic<bool> checked = false;
  if (result == 0 && api_->op == Op::kCreate && !checked.exchange(true)) AttachIfDriverStarted();
}

void Interception::NoteRefusal() {
  if (!std::exchange(refusal_had_callback, false) && !FindApi(target_.slot)->no_result)
    RecordFailure(target_, real_, parameters_, protocol::kNotPermitted);
}

uint64_t ForwardCountedGetter(const Target& target, const void* caller, uint64_t first, uint64_t second) {
  CountGetter(*FindApi(target.slot));
  if (IsLeftOut(target)) return ForwardLeftOut(target, caller, first, second);
  Interception call(target, caller, nullptr);
  const uint64_t result = call.Real<uint64_t(uint64_t, uint64_t)>()(first, second);
  call.Return(static_cast<uint32_t>(result));
  return result;
}

uint64_t ForwardAny(const Target& target, const void* caller, CULPRIT_ANY_PARAMETERS) {
  Interception call(target, caller, nullptr);
  const uint64_t result = call.Real<uint64_t(CULPRIT_ANY_PARAMETERS)>()(CULPRIT_ANY_ARGUMENTS);
  call.Return(static_cast<uint32_t>(result));
  return result;
}

}  // namespace culprit::shim
