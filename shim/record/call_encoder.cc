#include "shim/record/call_encoder.h"

#include "shim/driver/driver.h"
#include "shim/protocol/errors.h"

namespace culprit::shim {
namespace {

using Field = wire::Call;

size_t BytesOf(const Sample* sample) {
  constexpr size_t kEntryBytes = 15;
  return sample != nullptr ? sample->size * kEntryBytes : 0;
}

void WriteSample(Encoder& out, uint32_t field, const Sample& sample) {
  out.Message(field, [&] {
    if (sample.size != 0) {
      out.Message(wire::Sample::kStream, [&] {
        for (const Sample::Entry& busy : sample.Busy()) out.Varint(busy.id);
      });
      out.Message(wire::Sample::kDone, [&] {
        for (const Sample::Entry& busy : sample.Busy()) out.Varint(busy.done);
      });
    }
    out.Number(wire::Sample::kPartial, sample.partial);
  });
}

void WriteArguments(Encoder& out, const OpenCall& call) {
  const Arguments& arguments = call.arguments;
  out.Number(Field::kHandle, arguments.handle);
  out.Number(Field::kSource, arguments.source);
  out.Number(Field::kBytes, arguments.bytes);
  out.Number(Field::kDirection, arguments.direction);
  out.Number(Field::kHandleSpan, arguments.handle_span);
  out.Number(Field::kSourceSpan, arguments.source_span);
  out.Number(Field::kValue, arguments.value);
  if (call.api->op == Op::kLaunch) out.Packed(Field::kShape, arguments.shape);
  if (call.stream == nullptr && call.api->UsesStream()) out.Number(Field::kStreamHandle, arguments.stream);
}

void WriteFailure(Encoder& out, const OpenCall& call, const CallExit& exit) {
  out.Text(Field::kDriverLog, exit.driver_log);
  if (protocol::IsSticky(exit.result) || call.context == nullptr) return;
  if (call.kernel_handle != 0) out.Message(Field::kLimits, [&] { WriteLaunchLimits(call.kernel_handle, out); });
  if (exit.result == protocol::kOutOfMemory && call.context->described) {
    const RelaxedCapture relaxed;
    size_t free = 0;
    size_t total = 0;
    if (driver.memory_info(&free, &total) == CUDA_SUCCESS) out.Always(Field::kFreeDeviceBytes, free);
  }
}

}  // namespace

void CallEncoder::WriteEnter(const OpenCall& call, uint32_t api, StackIds stacks, const Sample* before) {
  written_ = {call.context, call.stream, call.ticket, call.arguments.handle};
  lane_.WriteTimed(wire::Record::kEnter, call.entered_ns, BytesOf(before), [&](Encoder& out) {
    out.Number(Field::kApi, api);
    out.Number(Field::kStack, stacks.native);
    out.Number(Field::kPythonStack, stacks.python);
    out.Number(Field::kContext, call.ContextId());
    out.Number(Field::kStream, call.StreamId());
    out.Number(Field::kTicket, call.ticket);
    WriteArguments(out, call);
    if (before != nullptr) WriteSample(out, Field::kBefore, *before);
  });
}

void CallEncoder::WriteKernel(const OpenCall& call, const Arguments& launch) {
  const KernelArguments arguments(*call.kernel, launch);
  lane_.Write(wire::Record::kDetail, arguments.Numbers().size() * Encoder::kMaxNumberBytes, [&](Encoder& out) {
    out.Number(Field::kKernel, call.kernel->id);
    if (call.api->op == Op::kAddNode) out.Packed(Field::kShape, launch.shape);
    out.Packed(Field::kArguments, arguments.Numbers());
  });
}

void CallEncoder::WriteExit(const OpenCall& call, const CallExit& exit) {
  lane_.WriteTimed(wire::Record::kExit, exit.time_ns, BytesOf(exit.after) + exit.driver_log.size(), [&](Encoder& out) {
    out.Number(Field::kResult, exit.result);
    out.Number(Field::kStack, exit.stacks.native);
    out.Number(Field::kPythonStack, exit.stacks.python);
    if (call.context != written_.context) out.Number(Field::kContext, call.ContextId());
    if (call.stream != written_.stream) out.Number(Field::kStream, call.StreamId());
    if (call.ticket != written_.ticket) out.Number(Field::kTicket, call.ticket);
    out.Number(Field::kKernel, exit.late_kernel);
    if (exit.has_outputs) {
      if (call.arguments.handle != written_.handle) out.Number(Field::kHandle, call.arguments.handle);
      out.Number(Field::kBytes, call.arguments.bytes);
      out.Number(Field::kImplicit, call.arguments.implicit);
    }
    out.Number(Field::kCorrelation, exit.correlation);
    out.Number(Field::kMarking, exit.marking);
    out.Number(Field::kSettledNs, call.settled_ns);
    out.Number(Field::kLoadedModule, call.loaded_module);
    out.Number(Field::kDestroyedContext, call.destroyed_context);
    if (exit.after != nullptr) WriteSample(out, Field::kAfter, *exit.after);
    if (protocol::IsFailure(exit.result)) WriteFailure(out, call, exit);
  });
}

}  // namespace culprit::shim
