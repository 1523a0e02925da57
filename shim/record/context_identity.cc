#include "shim/record/context_identity.h"

#include "shim/driver/driver.h"
#include "shim/guards/spare_stack.h"
#include "shim/record/device.h"

namespace culprit::shim {

Context* ContextIdentity::Find(uint64_t handle) {
  return has_cupti_ ? recording_.streams.FindContext(reinterpret_cast<CUcontext>(handle)) : nullptr;
}

// While a green context is current, CUPTI 13.0 reports its primary context for the driver's calls.
CUcontext ContextIdentity::AskForCurrent() const {
  const OwnCalls own;
  CUcontext context = nullptr;
  return driver.current_context(&context) == CUDA_SUCCESS ? context : current_;
}

void ContextIdentity::NumberPeers(Arguments& arguments) {
  for (uint64_t& peer : *arguments.list) {
    const Context* context = Find(peer);
    peer = context != nullptr ? context->id : 0;
  }
}

void ContextIdentity::Describe(Context& context, CUstream member) {
  WithRoomyStack([&] {
    DescribeContext(context, member, recording_.streams, recording_.definitions);
    if (!context.described) return;
    Meet(context.primary);
    if (recording_.settings.marker_interval != 0) recording_.markers.Ready(context);
  });
}

}  // namespace culprit::shim
