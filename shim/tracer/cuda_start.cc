#include "shim/tracer/cuda_start.h"

#include <cupti_driver_cbid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <memory>

#include "shim/protocol/host.h"

namespace culprit::shim {
namespace {

// Outside the Tracer, so that a fork keeps them.
std::atomic<uint32_t> starter_pid = 0;
std::atomic<uint64_t> starter_ticks = 0;

}  // namespace

void NoteCudaStart(Tracer& tracer, bool now) {
  starter_ticks = protocol::ReadProcessStatus(tracer.pid).value_or(protocol::ProcessStatus{}).start_ticks;
  starter_pid = tracer.pid;
  if (!now) return;
  const Api* open = thread_recorder != nullptr ? thread_recorder->call().api : nullptr;
  const uint32_t api =
      tracer.apis.Id(open != nullptr ? *open : *FindApi(kCallbackIds + CUPTI_DRIVER_TRACE_CBID_cuInit));
  const uint32_t stack = tracer.native_stacks.Capture(StackBounds::OfThisThread(), {}, *std::make_unique<StackMemo>());
  const uint32_t python_stack = tracer.python_stacks.Capture(*std::make_unique<PythonStacks::Frames>());
  tracer.definitions.Write(wire::Record::kSources, 0, [&](Encoder& out) {
    out.Message(wire::Sources::kStart, [&] {
      out.Number(wire::Start::kApi, api);
      out.Number(wire::Start::kStack, stack);
      out.Number(wire::Start::kPythonStack, python_stack);
      out.Number(wire::Start::kTid, syscall(SYS_gettid));
    });
  });
}

void WriteCudaStarter(Encoder& out, uint32_t own_pid) {
  if (starter_pid == own_pid) return;
  out.Number(wire::Process::kCudaStarterPid, starter_pid.load());
  out.Number(wire::Process::kCudaStarterTicks, starter_ticks.load());
}

}  // namespace culprit::shim
