#include "shim/process/gpu_dump.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "shim/driver/driver.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "shim/tracer/tracer.h"

// NOLINTBEGIN(readability-identifier-naming): the names are libc's
extern "C" int __cxa_thread_atexit_impl(void (*destructor)(void*), void* object, void* library);
extern "C" void* __dso_handle;
// NOLINTEND(readability-identifier-naming)

namespace culprit::shim {
namespace {

constexpr std::chrono::seconds kTimeToNotice{2};
constexpr std::chrono::seconds kTimeToWrite{30};

void Linger() {
  const Tracer* tracer = RunningTracer();
  if (tracer == nullptr || LoadDriverFunctions() == nullptr) return;
  std::this_thread::sleep_for(kTimeToNotice);
  const std::string dump = tracer->trace_folder + '/' + protocol::GpuDumpName(protocol::HostName(), tracer->pid);
  if (access(dump.c_str(), F_OK) != 0) return;
  std::this_thread::sleep_for(kTimeToWrite);
  std::abort();
}

}  // namespace

void LingerAtExitForDump() {
  // exit() runs its thread's destructors before any handler, so before the driver's own can stop watching.
  // Not a thread_local: a libstdc++ that was built for an older glibc turns those into late exit handlers.
  __cxa_thread_atexit_impl([](void*) { Linger(); }, nullptr, &__dso_handle);
}

}  // namespace culprit::shim
