// Turns one thread's CUDA calls into records, by handing the open call from part to part. The outermost call makes the
// record; calls nested in it add to it.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "shim/record/call_encoder.h"
#include "shim/record/call_retainer.h"
#include "shim/record/call_stacks.h"
#include "shim/record/context_identity.h"
#include "shim/record/current_test.h"
#include "shim/record/failure_notes.h"
#include "shim/record/marker_policy.h"
#include "shim/record/open_call.h"
#include "shim/record/recording.h"
#include "shim/record/source_watch.h"
#include "shim/record/stream_identity.h"
#include "shim/record/wait_watch.h"

namespace culprit::shim {

// One call as a wrapper or a callback sees it.
struct CallView {
  const Api& api;
  const void* parameters;  // CUPTI's struct for this function, or null
  Origin origin;
  const char* kernel_name = nullptr;
  uint32_t correlation = 0;
  bool has_kernel_handle = false;  // a runtime launch that names its kernel as the driver does

  [[nodiscard]] bool HasArguments() const { return api.capture != 0 && parameters != nullptr; }
};

class Recorder {
 public:
  Recorder(Recording& recording, Lane& lane, uint32_t thread, std::string_view thread_name);

  // Whether a call whose frame is at this address runs inside the one being recorded. If it is not deeper in the stack,
  // that one was left without our seeing it; and so may a getter have been, whose callback was dropped meanwhile.
  [[nodiscard]] bool IsNested(const void* frame) const {
    return call_.api != nullptr && frame < call_.frame &&
           !((call_.api->getter || call_.api->late_getter) && getters_are_hot.load(std::memory_order_relaxed));
  }
  [[nodiscard]] bool IsOpen(uint32_t slot, const void* frame) const {
    return call_.frame == frame && call_.api != nullptr && call_.api->slot == slot;
  }

  void Enter(const CallView& view);
  void EnterNested(const CallView& view) {
    const Op outer = call_.api->op;
    if (view.api.driver && call_.kernel == nullptr &&
        (view.api.op == outer ? view.api.traits().names_kernel || view.api.traits().transfer : outer == Op::kUnknown))
      ReadNested(view);
  }
  void Exit(const CallView& view, uint32_t result);

  // `kind` is one of the three records of a block, which gets its stacks here. The counts are the pool's own, if it has
  // any.
  void WriteBlock(uint32_t kind, Block& block, Origin origin, uint64_t live_bytes = 0, uint64_t reserved_bytes = 0);

  void SetContext(CUcontext context) { contexts_.SetCurrent(context); }
  void NoteModuleLoad() { call_.loaded_module = true; }
  void NoteContextDestroyed(uint32_t id) { call_.destroyed_context = id; }
  void NoteDriverLog(std::string_view message) {
    if (call_.api != nullptr) failures_.AddToLog(message);
  }

  // The open call; or the last one, without its `api`.
  [[nodiscard]] const OpenCall& call() const { return call_; }
  [[nodiscard]] Lane& lane() const { return lane_; }
  [[nodiscard]] uint32_t thread() const { return streams_.thread(); }

 private:
  void EnterInFull(const CallView& view, uint32_t api_id);
  void ExitInFull(const CallView& view, uint32_t result);
  [[gnu::noinline]] void ReadNested(const CallView& view);
  void ReadOutputs(const CallView& view);
  void NoteCode();
  [[gnu::noinline]] void DescribeKernel(const Arguments& launch, const char* name);

  Recording& recording_;
  Lane& lane_;
  OpenCall call_;
  std::vector<uint64_t> list_;  // of its arguments

  CallEncoder encoder_{lane_};
  ContextIdentity contexts_{recording_};
  StreamIdentity streams_;
  MarkerPolicy markers_{recording_, lane_, streams_.thread()};
  FailureNotes failures_;
  UnreadFailures unread_{recording_.getters};
  CallRetainer retainer_{recording_, lane_};
  WaitWatch waits_{recording_};
  SourceWatch sources_{recording_, lane_};
  CurrentTest test_;
  CallStacks stacks_;  // last, because it is large
};

}  // namespace culprit::shim
