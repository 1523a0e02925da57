// Turns one thread's CUDA calls into records. The outermost call makes the record; calls nested in it add to it.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "shim/api/api.h"
#include "shim/progress/markers.h"
#include "shim/progress/streams.h"
#include "shim/record/kernels.h"
#include "shim/retention/keeper.h"
#include "shim/stacks/native.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

struct Tracer;

// One call as a wrapper or a callback sees it.
struct CallView {
  const Api& api;
  const void* parameters;  // CUPTI's struct for this function, or null
  Origin origin;
  const char* kernel_name = nullptr;
  uint32_t correlation = 0;
  bool has_kernel_handle = false;  // a runtime launch that names its kernel as the driver does
};

class Recorder {
 public:
  Recorder(Tracer& tracer, Lane& lane, uint32_t thread);

  // Whether a call whose frame is at this address runs inside the one being recorded. If it is not deeper in the stack,
  // that one was left without our seeing it.
  [[nodiscard]] bool IsNested(const void* frame) const { return api_ != nullptr && frame < frame_; }
  [[nodiscard]] bool IsOpen(const CallView& call) const { return api_ == &call.api && frame_ == call.origin.frame; }

  void Enter(const CallView& call);
  void EnterNested(const CallView& call);
  void Exit(const CallView& call, uint32_t result);

  // In place of Enter and Exit, for a getter that has succeeded.
  void WriteInstant(const Api& api);

  void SetContext(CUcontext context) { context_handle_ = context; }
  void NoteModuleLoad() { loaded_module_ = true; }
  void NoteContextDestroyed(uint32_t id) { destroyed_context_ = id; }
  void NoteDriverLog(std::string_view message);

  [[nodiscard]] Lane& lane() const { return lane_; }
  [[nodiscard]] uint32_t thread() const { return thread_; }

 private:
  struct Stacks {
    uint32_t native = 0;
    uint32_t python = 0;
  };

  [[nodiscard]] StreamName NameOf(uint64_t handle) const;
  [[nodiscard]] bool UsesStream() const { return api_->takes_stream || api_->default_stream; }
  [[nodiscard]] bool NeedsStack() const;
  [[nodiscard]] bool CanBlock();
  [[nodiscard]] bool WantsMarker();
  [[nodiscard]] bool MarkersWork(const Stream& stream) const;
  Stacks CaptureStacks(Origin origin);
  void MeetContext(Context* context);
  void EnterStream();
  void ExitStream(bool succeeded);
  void DescribeKernel(const Arguments& launch, const char* name);
  void Settle();
  void Mark(Stream& stream, uint64_t value);
  void WriteArguments(Encoder& out) const;
  void WriteFailure(Encoder& out, uint32_t result) const;
  void WriteSample(Encoder& out, uint32_t field) const;

  Tracer& tracer_;
  Lane& lane_;
  const uint32_t thread_;
  const StackBounds bounds_ = StackBounds::OfThisThread();
  StackMemo memo_;
  Keeper keeper_{tracer_, lane_};
  CUcontext context_handle_ = nullptr;

  // The call in progress.
  const Api* api_ = nullptr;
  const void* frame_ = nullptr;
  uint64_t entered_ns_ = 0;
  uint64_t settled_ns_ = 0;
  Context* context_ = nullptr;
  Stream* stream_ = nullptr;
  uint64_t ticket_ = 0;
  const Kernel* kernel_ = nullptr;
  uint64_t kernel_handle_ = 0;
  uint32_t destroyed_context_ = 0;
  bool has_stack_ = false;
  bool sampled_ = false;
  bool loaded_module_ = false;
  Arguments arguments_;
  std::string driver_log_;
  Sample sample_;
};

}  // namespace culprit::shim
