// Gives a call its native and Python stacks, once, and only if a finding could need them.
#pragma once

#include <string_view>

#include "shim/record/open_call.h"
#include "shim/stacks/native.h"
#include "shim/stacks/python.h"

namespace culprit::shim {

class CallStacks {
 public:
  CallStacks(NativeStacks& native, PythonStacks& python, std::string_view thread_name)
      : native_(native), python_(python), runs_backward_(python.found() && thread_name.starts_with("pt_autograd")) {}

  StackIds AtEntry(OpenCall& call, Origin origin) {
    return call.api->traits().stack || call.can_block ? Capture(call, origin) : StackIds{};
  }

  StackIds AtExit(OpenCall& call, Origin origin, bool failed) {
    return !call.has_stack && (failed || call.loaded_module) ? Capture(call, origin) : StackIds{};
  }

  // Blocks are as many as launches, and a Python line says all that a finding needs of one. For what PyTorch's
  // autograd thread frees, that is the line which waits in backward().
  StackIds OfBlock(Origin origin, bool freed) {
    const uint32_t python = python_.Capture(python_frames_);
    return {python != 0 || (freed && runs_backward_) ? 0 : native_.Capture(bounds_, origin, memo_), python};
  }

 private:
  StackIds Capture(OpenCall& call, Origin origin) {
    call.has_stack = true;
    call.native_stack = native_.Capture(bounds_, origin, memo_);
    return {call.native_stack, python_.Capture(python_frames_)};
  }

  NativeStacks& native_;
  PythonStacks& python_;
  const bool runs_backward_;
  const StackBounds bounds_ = StackBounds::OfThisThread();
  StackMemo memo_;
  PythonStacks::Frames python_frames_;
};

}  // namespace culprit::shim
