#include "shim/guards/spare_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

#include "shim/guards/keep_errno.h"

// Calls function(argument) with the stack pointer at `top`.
extern "C" void CulpritCallOnStack(void* argument, void (*function)(void*), void* top);
asm(R"(
  .pushsection .text
  .type CulpritCallOnStack, @function
CulpritCallOnStack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size CulpritCallOnStack, . - CulpritCallOnStack
  .popsection
)");

namespace culprit::shim {
namespace {

constexpr size_t kRoomBytes = size_t{256} << 10;
constexpr size_t kSpareBytes = size_t{1} << 20;
constexpr size_t kGuardBytes = 4096;

struct Extent {
  void* low = nullptr;
  size_t size = 0;

  [[nodiscard]] size_t RoomBelow(const void* frame) const {
    const size_t room = reinterpret_cast<uintptr_t>(frame) - reinterpret_cast<uintptr_t>(low);
    return room < size ? room : 0;
  }
};

thread_local Extent own_stack;
thread_local Extent spare_stack;

bool HasRoom() {
  if (pthread_attr_t attributes; own_stack.size == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &own_stack.low, &own_stack.size);
    pthread_attr_destroy(&attributes);
  }
  const void* const frame = __builtin_frame_address(0);
  return own_stack.RoomBelow(frame) >= kRoomBytes || spare_stack.RoomBelow(frame) != 0;
}

// Null where the present stack has to do.
char* MapSpare() {
  const KeepErrno keep_errno;
  if (HasRoom()) return nullptr;
  void* memory = mmap(nullptr, kSpareBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  mprotect(memory, kGuardBytes, PROT_NONE);
  return static_cast<char*>(memory);
}

}  // namespace

void CallWithRoomyStack(void (*function)(void*), void* argument) {
  char* const spare = MapSpare();
  if (spare == nullptr) return function(argument);
  // Once we have left a signal stack the kernel takes it for free, and would put the next handler over the running one.
  stack_t signal_stack{};
  const bool in_handler = sigaltstack(nullptr, &signal_stack) == 0 && (signal_stack.ss_flags & SS_ONSTACK) != 0;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  if (in_handler) pthread_sigmask(SIG_BLOCK, &all, &before);
  const Extent outer = spare_stack;
  spare_stack = {spare, kSpareBytes};
  CulpritCallOnStack(argument, function, spare + kSpareBytes);
  spare_stack = outer;
  if (in_handler) pthread_sigmask(SIG_SETMASK, &before, nullptr);
  munmap(spare, kSpareBytes);
}

}  // namespace culprit::shim
