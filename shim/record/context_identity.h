// Finds the context that a call concerns, and has each one described once it is known to be alive.
#pragma once

#include <cuda.h>

#include "shim/record/open_call.h"
#include "shim/record/recording.h"

namespace culprit::shim {

class ContextIdentity {
 public:
  explicit ContextIdentity(Recording& recording) : recording_(recording) {}

  // As CUPTI reports it. Without CUPTI no context is known, and the shim leaves the driver alone.
  void SetCurrent(CUcontext context) {
    current_ = context;
    has_cupti_ = true;
  }
  [[nodiscard]] bool has_cupti() const { return has_cupti_; }

  void Enter(OpenCall& call) {
    call.names_context = call.arguments.context != 0;
    call.context = call.names_context ? Find(call.arguments.context) : Current(*call.api);
    if (call.arguments.list_kind == ListKind::kPeerContexts) [[unlikely]]
      NumberPeers(call.arguments);
  }

  void Exit(OpenCall& call, bool succeeded) {
    const Api& api = *call.api;
    if (api.MayEndContext()) [[unlikely]]
      return;
    if (api.green && succeeded) [[unlikely]]
      recording_.streams.NoteGreenContext();
    if (!call.names_context) [[likely]] {
      call.context = succeeded && api.Creates(Resource::kContext) ? Find(call.arguments.handle) : Current(api);
    }
    if (succeeded) [[likely]]
      Meet(call.context);
  }

  Context* Current(const Api& api) {
    Streams& streams = recording_.streams;
    return streams.FindContext(api.driver && streams.AnyGreenContext() ? AskForCurrent() : current_);
  }

  void Meet(Context* context, CUstream member = nullptr) {
    if (context != nullptr && !context->described) [[unlikely]]
      Describe(*context, member);
  }

 private:
  Context* Find(uint64_t handle);
  [[gnu::cold]] [[nodiscard]] CUcontext AskForCurrent() const;
  [[gnu::cold]] void NumberPeers(Arguments& arguments);
  [[gnu::cold]] void Describe(Context& context, CUstream member);

  Recording& recording_;
  CUcontext current_ = nullptr;
  bool has_cupti_ = false;
};

}  // namespace culprit::shim
