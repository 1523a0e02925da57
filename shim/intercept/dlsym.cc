// Stands in front of dlsym, for CUPTI's names only (cupti/lookup.h).
//
// What dlsym finds for RTLD_NEXT and RTLD_DEFAULT depends on its return address, so a wrapper that called it would
// change the answer. This one jumps to it, with the caller's stack and arguments as they were. dlopen is left alone.
#include <dlfcn.h>

#include "shim/cupti/lookup.h"

namespace culprit::shim {
namespace {

struct Route {
  void* answer;  // in rax
  void* next;    // in rdx: the dlsym to jump to, if there is no answer
};

void* next_dlsym = nullptr;

}  // namespace

// Sanitizers and allocators call dlsym before they, or we, have started: so no instrumentation, and no library code.
extern "C" __attribute__((used, no_sanitize("address", "thread", "undefined"))) Route CulpritRouteDlsym(
    void** handle, const char* name, const void* caller) {
  void* next = __atomic_load_n(&next_dlsym, __ATOMIC_RELAXED);
  if (next == nullptr) {
    // Asking by version finds libc's, and that finds another preloaded library's, which has no version.
    next = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(RTLD_NEXT, "dlsym");
    __atomic_store_n(&next_dlsym, next, __ATOMIC_RELAXED);
  }
  const char* prefix = "cupti";
  for (const char* letter = name; letter != nullptr && *prefix != '\0' && *letter == *prefix; ++letter) ++prefix;
  return {*prefix == '\0' ? LookUpCupti(*handle, name, caller) : nullptr, next};
}

}  // namespace culprit::shim

// glibc 2.34 gave dlsym a second version.
asm(R"(
  .pushsection .text
  .globl dlsym, culprit_dlsym
  .type dlsym, @function
  .type culprit_dlsym, @function
  .symver culprit_dlsym, dlsym@GLIBC_2.34
culprit_dlsym:
  endbr64
  jmp 1f
dlsym:
  .cfi_startproc
  endbr64
1:
  mov (%rsp), %rdx
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  mov %rsp, %rdi
  call CulpritRouteDlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  test %rax, %rax
  jnz 2f
  jmp *%rdx
2:
  ret
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
