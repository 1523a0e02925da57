// The process's start, forks, unloads and end. A process whose trace has no `ended` record crashed, was killed, or
// still runs.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "shim/cupti/subscriber.h"
#include "shim/driver/driver.h"
#include "shim/guards/fork_guard.h"
#include "shim/intercept/bindings.h"
#include "shim/loader/resolve.h"
#include "shim/process/gpu_dump.h"
#include "shim/protocol/host.h"
#include "shim/tracer/announce.h"
#include "shim/tracer/ranges.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

void (*next_exit)(int) = nullptr;

void WriteEnded(int status) {
  Tracer* tracer = RunningTracer();
  if (tracer == nullptr || tracer->pid != static_cast<uint32_t>(getpid())) return;  // a vfork child shares our memory
  tracer->definitions.WriteUnlessStuck(wire::Record::kEnded,
                                       [&](Encoder& out) { out.Number(wire::Ended::kStatus, status & 0xff); });
}

[[noreturn]] void ExitNow(int status) {
  WriteEnded(status);
  if (next_exit != nullptr) next_exit(status);
  for (;;) syscall(SYS_exit_group, status);
}

// Unlike dlopen and dlsym, dlclose does not depend on who calls it, so it is safe to stand in front of.
int CloseLibrary(void* library) {
  static std::atomic<int (*)(void*)> next = nullptr;
  static std::atomic<uint64_t> known_unloads = 0;
  if (next == nullptr) next = reinterpret_cast<int (*)(void*)>(dlsym(RTLD_NEXT, "dlclose"));
  const int result = next.load()(library);
  Tracer* tracer = RunningTracer();
  if (tracer == nullptr && !Bindings::Any()) return result;  // wrappers pass calls on without a tracer too
  const KeepErrno keep_errno;
  if (const uint64_t unloads = Modules::Unloads(); known_unloads.exchange(unloads) == unloads) return result;
  Bindings::Forget();
  if (tracer != nullptr) {
    tracer->native_stacks.OnUnload();
    tracer->kernels.ForgetLaunches();
  }
  return result;
}

// Asking the loader would make it search the disk, in every process that has no use for CUDA.
bool MayHaveDriver() {
  return std::ranges::any_of(LoadedObjects(),
                             [](const std::string& path) { return path.find("libcuda") != std::string::npos; });
}

[[gnu::constructor]] void OnLoad() {
  const KeepErrno keep_errno;
  const bool injection_was_set = !protocol::Variable(protocol::kInjectionVariable).empty();
  GetSettings();
  if (RunningTracer() == nullptr) AnnounceExec(GetSettings());  // otherwise the newest folder is our own
  next_exit = reinterpret_cast<void (*)(int)>(dlsym(RTLD_NEXT, "_exit"));
  ForkGuard::Install();
  pthread_atfork(nullptr, nullptr, [] {
    AbandonTracer();
    AbandonEarlyRanges();
  });
  // Registered before the program's own handlers and destructors, so it runs after them.
  on_exit([](int status, void*) { WriteEnded(status); }, nullptr);
  if (GetSettings().gpu_dump) LingerAtExitForDump();
  if (GetSettings().cupti == protocol::kCuptiOff) {
    Attach();                                   // only notes that
    if (GetSettings().gpu_dump) StartTracer();  // a static runtime's dump needs a process to belong to
  }
  at_quick_exit([] { WriteEnded(0); });
  // Another library's constructor may have started CUDA before this one could ask the driver to call us.
  if (!injection_was_set && MayHaveDriver()) AttachIfDriverStarted();
}

}  // namespace
}  // namespace culprit::shim

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are libc's and ASan's
extern "C" {

[[gnu::visibility("default")]] void _exit(int status) { culprit::shim::ExitNow(status); }

[[gnu::visibility("default")]] void _Exit(int status) noexcept { culprit::shim::ExitNow(status); }

[[gnu::visibility("default")]] int dlclose(void* library) noexcept { return culprit::shim::CloseLibrary(library); }

// glibc 2.34 gave dlclose a second version.
[[gnu::visibility("default")]] int culprit_dlclose(void* library) { return culprit::shim::CloseLibrary(library); }
asm(".symver culprit_dlclose,dlclose@GLIBC_2.34");

// Programs built with gcc's ASan otherwise refuse to start with any library preloaded.
[[gnu::visibility("default"), gnu::no_sanitize_address]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
