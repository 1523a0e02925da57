#include "shim/intercept/forward.h"

#include "shim/containers/intern_table.h"
#include "shim/cupti/subscriber.h"
#include "shim/guards/fork_guard.h"
#include "shim/guards/spare_stack.h"
#include "shim/loader/resolve.h"
#include "shim/pools/pytorch.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

// Once a getter has come through its wrapper this often, its callback is a cost without a gain.
constexpr uint32_t kHotGetterCalls = 1000;

std::atomic<InternTable*> bindings = nullptr;  // by call site and wrapper; written under a ForkGuard
std::atomic<uint32_t> getter_calls = 0;

cudaError_t NoRuntime() { return cudaErrorSharedObjectSymbolNotFound; }

[[gnu::noinline]] void* Bind(const Target& target, const void* caller, uint64_t key) {
  const KeepErrno keep_errno;
  void* real = nullptr;
  WithRoomyStack([&] { real = ResolveFor(caller, target.name, target.version); });
  if (real == nullptr) return reinterpret_cast<void*>(&NoRuntime);
  const ForkGuard guard;
  if (bindings == nullptr) bindings = new InternTable;
  bindings.load()->SetObject(key, real);
  return real;
}

}  // namespace

void ForgetCallSites() {
  const ForkGuard guard;
  if (InternTable* table = bindings) table->Clear();
}

Interception::Interception(const Target& target, const void* caller, const void* parameters)
    : api_(*FindApi(target.slot)), parameters_(parameters) {
  const uint64_t key = reinterpret_cast<uintptr_t>(caller) | uint64_t{target.index} << 48;
  if (const InternTable* table = bindings.load(std::memory_order_acquire)) real_ = table->FindObject<void>(key);
  if (real_ == nullptr) real_ = Bind(target, caller, key);

  if (recorded_by_callback[target.slot].load(std::memory_order_relaxed)) {
    if (!api_.getter || getter_calls > kHotGetterCalls) return;
    if (++getter_calls <= kHotGetterCalls) return;
    const KeepErrno keep_errno;
    DropCallback(api_);
    if (recorded_by_callback[target.slot]) return;
  }
  Recorder* recorder = ThisRecorder();
  if (recorder == nullptr || recorder->IsNested(this)) return;
  recorder_ = recorder;
  // Reading the clock would cost more than the call itself.
  instant_ = api_.getter && getter_calls.load(std::memory_order_relaxed) > kHotGetterCalls && !GetSettings().all_calls;
  if (instant_) return;
  const KeepErrno keep_errno;
  if (api_.op == Op::kCreate && protocol::TraitsOf(api_.resource).addressed) TapPyTorch();
  // The driver is only asked for names where no other tool is watching it.
  const bool named = api_.op == Op::kLaunch && GetSettings().cupti == protocol::kCuptiOff &&
                     std::string_view(target.name).starts_with("__");
  recorder->Enter({api_, parameters_, {this, real_}, nullptr, 0, named});
}

void Interception::Record(uint32_t result) {
  const KeepErrno keep_errno;
  const CallView call{api_, parameters_, {this, real_}};
  if (recorder_ != thread_recorder) return;
  if (instant_ && result == 0) return recorder_->WriteInstant(api_);
  if (instant_) recorder_->Enter(call);
  if (!recorder_->IsOpen(call)) return;
  recorder_->Exit(call, api_.no_result ? 0 : result);
  // The program may have cleared the variable by which the driver finds us.
  static std::atomic<bool> checked = false;
  if (result == 0 && api_.op == Op::kCreate && !checked.exchange(true)) AttachIfDriverStarted();
}

uint64_t ForwardAny(const Target& target, const void* caller, CULPRIT_ANY_PARAMETERS) {
  Interception call(target, caller, nullptr);
  const uint64_t result = call.Real<uint64_t(CULPRIT_ANY_PARAMETERS)>()(CULPRIT_ANY_ARGUMENTS);
  call.Return(static_cast<uint32_t>(result));
  return result;
}

}  // namespace culprit::shim
