#include "shim/record/call_encoder.h"

#include <algorithm>
#include <span>

#include "shim/driver/driver.h"
#include "shim/protocol/errors.h"

namespace culprit::shim {
namespace {

using Field = wire::Call;

constexpr size_t kNumbersPerRecord = 1000;  // of a list; whole pieces

std::span<const uint64_t> ListPart(const Arguments& arguments, size_t from) {
  if (arguments.list_kind == ListKind::kNone || from >= arguments.list->size()) [[likely]]
    return {};
  return std::span(*arguments.list).subspan(from, std::min(kNumbersPerRecord, arguments.list->size() - from));
}

uint32_t FieldOf(ListKind kind) {
  if (kind == ListKind::kPieces) return Field::kPieces;
  if (kind == ListKind::kBodies) return Field::kBodies;
  return kind == ListKind::kPeerDevices ? Field::kPeerDevices : Field::kPeerContexts;
}

void WriteKnownExtents(Encoder& out, const Arguments& copy) {
  out.Always(Field::kBytes, copy.bytes);
  out.Number(Field::kHandleSpan, copy.handle_span);
  out.Number(Field::kSourceSpan, copy.source_span);
}

size_t BytesOf(const Sample* sample) {
  constexpr size_t kEntryBytes = 15;
  constexpr size_t kUnstartedBytes = protocol::kWordRings * Encoder::kMaxNumberBytes;
  if (sample == nullptr) [[likely]]
    return 0;
  return sample->size * kEntryBytes + (sample->depth == Sample::Depth::kFault ? kUnstartedBytes : 0);
}

// An encoder whose address is taken cannot stay in a register, so what is out of line takes a copy and returns it.
[[gnu::noinline]] Encoder WithSample(Encoder out, uint32_t field, const Sample& sample) {
  out.Message(field, [&] {
    if (sample.size != 0) {
      out.Message(wire::Sample::kStream, [&] {
        for (const Sample::Entry& busy : sample.Busy()) out.Varint(busy.id);
      });
      out.Message(wire::Sample::kDone, [&] {
        for (const Sample::Entry& busy : sample.Busy()) out.Varint(busy.done);
      });
    }
    if (sample.depth == Sample::Depth::kFault && std::ranges::any_of(sample.Busy(), &Sample::Entry::unstarted)) {
      out.Message(wire::Sample::kUnstarted, [&] {
        for (const Sample::Entry& busy : sample.Busy()) out.Varint(busy.unstarted);
      });
    }
    out.Number(wire::Sample::kPartial, sample.partial);
  });
  return out;
}

void WriteArguments(Encoder& out, const OpenCall& call) {
  const Arguments& arguments = call.arguments;
  out.Rare(Field::kHandle, arguments.handle);
  out.Rare(Field::kSource, arguments.source);
  out.Rare(Field::kUnknowable, arguments.unknowable);
  if (call.api->op == Op::kLaunch) [[likely]] {
    out.Packed<2>(Field::kShape, arguments.shape);
    out.Rare(Field::kProgrammatic, arguments.programmatic);
    out.Rare(Field::kClustered, arguments.clustered);
  } else if (call.api->traits().transfer) {
    out.Number(Field::kDirection, arguments.direction);
    if (!arguments.bytes_unknown) WriteKnownExtents(out, arguments);
  } else {
    out.Number(Field::kBytes, arguments.bytes);
    out.Number(Field::kValue, arguments.value);
    out.Number(Field::kExternal, arguments.external);
    out.Number(Field::kSignals, arguments.signals);
  }
  if (call.api->traits().on_graph) [[unlikely]] {
    out.Number(Field::kNode, arguments.node);
    out.Number(Field::kDirection, arguments.direction);
    out.Number(Field::kEvent, arguments.event);
    out.Number(Field::kMoved, arguments.moved);
  }
  if (call.stream == nullptr && call.api->UsesStream()) [[unlikely]]
    out.Number(Field::kStreamHandle, arguments.stream);
}

void WriteSome(Encoder& out, KernelArguments& arguments) {
  if (arguments.AtEnd()) return;
  arguments.WriteMisfit(out);
  out.Message<2>(Field::kArguments, [&] { arguments.WriteSome(out); });
}

[[gnu::noinline, gnu::cold]] Encoder WithFailure(Encoder out, const OpenCall& call, const CallExit& exit) {
  out.Text(Field::kDriverLog, exit.driver_log);
  out.Number(Field::kRepeatsFailure, exit.repeats_failure);
  if (protocol::IsSticky(exit.result) || call.context == nullptr) return out;
  if (call.kernel_handle != 0) out.Message(Field::kLimits, [&] { WriteLaunchLimits(call.kernel_handle, out); });
  if (exit.result == protocol::kOutOfMemory && call.context->described) {
    const RelaxedCapture relaxed;
    size_t free = 0;
    size_t total = 0;
    if (driver.memory_info(&free, &total) == CUDA_SUCCESS) out.Always(Field::kFreeDeviceBytes, free);
  }
  return out;
}

}  // namespace

[[gnu::hot, gnu::flatten]] void CallEncoder::WriteEnter(const OpenCall& call, uint32_t api, StackIds stacks,
                                                        const Sample* before) {
  written_ = {call.context, call.stream, call.ticket, call.arguments.handle};
  const std::span<const uint64_t> list = ListPart(call.arguments, 0);
  const size_t bytes = BytesOf(before) + list.size() * Encoder::kMaxNumberBytes +
                       (call.kernel != nullptr ? KernelArguments::kMostBytes : 0);
  KernelArguments arguments(call.kernel, call.arguments);
  const bool written = lane_.WriteTimed<2>(wire::Record::kEnter, call.entered_ns, bytes, [&](Encoder& out) {
    out.Number<1>(Field::kApi, api);
    out.Number<2>(Field::kStack, stacks.native);
    out.Number<2>(Field::kPythonStack, stacks.python);
    out.Number<1>(Field::kContext, call.ContextId());
    out.Number<1>(Field::kStream, call.StreamId());
    out.Number<4>(Field::kTicket, call.ticket);
    WriteArguments(out, call);
    if (call.kernel != nullptr) [[likely]] {
      out.Number<2>(Field::kKernel, call.kernel->id);
      WriteSome(out, arguments);
    }
    if (!list.empty()) [[unlikely]]
      out.Packed(FieldOf(call.arguments.list_kind), list);
    if (before != nullptr) [[unlikely]]
      out = WithSample(out, Field::kBefore, *before);
  });
  if (!list.empty()) [[unlikely]]
    WriteList(call.arguments, list.size());
  if (written && !arguments.AtEnd()) [[unlikely]]
    WriteRest(arguments);
}

[[gnu::noinline]] void CallEncoder::WriteList(const Arguments& arguments, size_t from) {
  for (auto part = ListPart(arguments, from); !part.empty(); part = ListPart(arguments, from += part.size())) {
    lane_.Write(wire::Record::kDetail, part.size() * Encoder::kMaxNumberBytes,
                [&](Encoder& out) { out.Packed(FieldOf(arguments.list_kind), part); });
  }
}

void CallEncoder::WriteKernel(const OpenCall& call, const Arguments& launch) {
  const bool written = lane_.Write(wire::Record::kDetail, 0, [&](Encoder& out) {
    out.Number(Field::kKernel, call.kernel->id);
    if (call.api->op == Op::kAddNode) out.Packed(Field::kShape, launch.shape);
  });
  if (written) WriteRest({call.kernel, launch});
}

[[gnu::noinline]] void CallEncoder::WriteRest(KernelArguments arguments) {
  const auto fields = [&](Encoder& out) { WriteSome(out, arguments); };
  while (!arguments.AtEnd() && lane_.Write<2>(wire::Record::kDetail, KernelArguments::kMostBytes, fields)) {
  }
}

void CallEncoder::WriteExtents(const Arguments& copy) {
  lane_.Write(wire::Record::kDetail, 0, [&](Encoder& out) { WriteKnownExtents(out, copy); });
}

[[gnu::hot, gnu::flatten]] void CallEncoder::WriteExit(const OpenCall& call, const CallExit& exit) {
  if (exit.has_outputs && call.arguments.list_kind != ListKind::kNone) [[unlikely]]
    WriteList(call.arguments, 0);
  lane_.WriteTimed(wire::Record::kExit, exit.time_ns, BytesOf(exit.after) + exit.driver_log.size(), [&](Encoder& out) {
    out.Rare(Field::kResult, exit.result);
    out.Rare(Field::kStack, exit.stacks.native);
    out.Rare(Field::kPythonStack, exit.stacks.python);
    if (call.context != written_.context) [[unlikely]]
      out.Number(Field::kContext, call.ContextId());
    if (call.stream != written_.stream) [[unlikely]]
      out.Number(Field::kStream, call.StreamId());
    if (call.ticket != written_.ticket) [[unlikely]]
      out.Number(Field::kTicket, call.ticket);
    out.Rare(Field::kKernel, exit.late_kernel);
    if (exit.has_outputs) [[unlikely]] {
      if (call.arguments.handle != written_.handle) out.Number(Field::kHandle, call.arguments.handle);
      out.Number(Field::kBytes, call.arguments.bytes);
      out.Number(Field::kImplicit, call.arguments.implicit);
    }
    out.Rare(Field::kCorrelation, exit.correlation);
    out.Rare(Field::kMarking, exit.marking);
    out.Number<1>(Field::kByWord, exit.by_word);
    out.Rare(Field::kSettledNs, call.settled_ns);
    out.Rare(Field::kLoadedModule, call.loaded_module);
    out.Rare(Field::kDestroyedContext, call.destroyed_context);
    if (exit.after != nullptr) [[unlikely]]
      out = WithSample(out, Field::kAfter, *exit.after);
    if (protocol::IsFailure(exit.result)) [[unlikely]]
      out = WithFailure(out, call, exit);
  });
}

}  // namespace culprit::shim
