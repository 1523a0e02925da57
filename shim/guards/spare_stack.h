// A CUDA call may come from a thread with a 16 KiB stack, a fiber or a signal handler. What the shim does only once,
// such as loading CUPTI or making the trace, needs more than these have, so it borrows a stack.
#pragma once

namespace culprit::shim {

void CallWithRoomyStack(void (*function)(void*), void* argument);

// Runs `work` on the present stack if that is the thread's own and has room, and otherwise on one mapped for the
// purpose. The program's frames cannot be unwound from there. It may make system calls, so it is for rare work.
template <typename Work>
void WithRoomyStack(Work work) {
  CallWithRoomyStack([](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
}

}  // namespace culprit::shim
