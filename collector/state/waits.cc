#include "collector/state/waits.h"

#include <algorithm>

namespace culprit {
namespace {

// The driver stages an upload up to this size without waiting.
constexpr uint64_t kStagedUploadBytes = uint64_t{1} << 20;
constexpr uint64_t kHeldBackNs = 500'000;

bool IsOnHost(uint64_t address, const AddressSpace& memory) {
  if (address == 0) return false;  // an array or a symbol
  const Object* object = memory.At(address);
  return object == nullptr || object->IsHostMemory();
}

Blocking HowCopyBlocks(const Call& call, const AddressSpace& memory) {
  const pb::Direction direction = DirectionOf(call, memory);
  if (direction == pb::DIRECTION_DEVICE_TO_DEVICE) return Blocking::kNever;
  if (!call.api->asynchronous()) return Blocking::kBlockingCopy;
  if (direction == pb::DIRECTION_HOST_TO_HOST) return Blocking::kPageable;
  const bool upload = direction == pb::DIRECTION_HOST_TO_DEVICE;
  const uint64_t host = upload ? call.fields.source() : call.fields.handle();
  if (host == 0 || memory.At(host) != nullptr) return Blocking::kNever;
  return upload && call.fields.bytes() <= kStagedUploadBytes ? Blocking::kNever : Blocking::kPageable;
}

void KeepNewer(const Work*& kept, const Work& work) {
  if (kept == nullptr || kept->call.number < work.call.number) kept = &work;
}

// Some tens of microseconds over PCIe.
constexpr uint64_t kSlightBytes = uint64_t{1} << 20;

// What the work adds towards that, if a kernel's threads each move a few elements. Starting a piece of work takes about
// as long as moving 64 KiB.
uint64_t Weight(const Work& work) {
  uint64_t bytes = kSlightBytes / 16;
  if (work.nature == Nature::kKernel) {
    constexpr uint64_t kBytesOfThread = 128;
    const double moved = work.Covered(kBytesOfThread);
    return moved != 0 && moved < kSlightBytes ? bytes + static_cast<uint64_t>(moved) : kSlightBytes;
  }
  if (work.nature != Nature::kTransfer || work.extents.empty()) return kSlightBytes;
  for (const Extent& extent : work.extents)
    bytes += extent.bytes != 0 ? std::min(extent.bytes, kSlightBytes) : kSlightBytes;
  return bytes;
}

}  // namespace

pb::Direction DirectionOf(const Call& call, const AddressSpace& memory) {
  if (call.fields.direction() != pb::DIRECTION_UNKNOWN) return call.fields.direction();
  const bool to_host = IsOnHost(call.fields.handle(), memory);
  if (IsOnHost(call.fields.source(), memory))
    return to_host ? pb::DIRECTION_HOST_TO_HOST : pb::DIRECTION_HOST_TO_DEVICE;
  return to_host ? pb::DIRECTION_DEVICE_TO_HOST : pb::DIRECTION_DEVICE_TO_DEVICE;
}

Blocking HowItBlocks(const Call& call, const AddressSpace& memory, const Object* released) {
  if (call.IsSync()) return Blocking::kSync;
  if (call.traits().transfer && call.IsEmptyWork()) return Blocking::kNever;
  if (!call.fields.has_before()) {
    return call.IsWork() && call.Took() > kHeldBackNs ? Blocking::kFullQueue : Blocking::kNever;
  }
  if (call.op() == pb::OP_COPY) return HowCopyBlocks(call, memory);
  if (call.op() == pb::OP_MEMSET) {
    const Object* object = memory.At(call.fields.handle());
    return object != nullptr && object->IsHostMemory() ? Blocking::kBlockingCopy : Blocking::kNever;
  }
  if (call.op() == pb::OP_RELEASE)
    return released != nullptr && released->pooled() ? Blocking::kNever : Blocking::kFree;
  if (call.api->waits() == pb::WAITS_CONTEXT) return Blocking::kLimit;
  if (call.fields.loaded_module()) return Blocking::kModuleLoad;
  return call.op() == pb::OP_LAUNCH ? Blocking::kFirstLaunch : Blocking::kNever;
}

Wait WaitJudge::JudgeFullQueue(const Call& call) const {
  const Stream* stream = streams_.Find(call.fields.stream());
  if (stream == nullptr || stream->marked_ < stream->done_ + kFullQueueLaunches) return {};
  const Work* oldest = stream->work.Find(stream->done_ + 1);
  if (oldest == nullptr || !oldest->enqueued()) return {};
  return {.blocking = Blocking::kFullQueue, .waited = true, .ns = call.Took(), .oldest = oldest, .newest = oldest};
}

Wait WaitJudge::Judge(const Call& call, Blocking blocking, const Position& target, const Position& own_order,
                      const std::vector<BusyStream>& busy) const {
  if (blocking == Blocking::kFullQueue) return JudgeFullQueue(call);
  Wait wait{blocking};
  uint64_t slight_bytes = 0;
  for (const BusyStream& entry : busy) {
    const Stream* stream = streams_.Find(entry.stream);
    const Reach reach = target.Find(entry.stream);
    const uint64_t needed = std::min(reach.marked, entry.marked);
    if (stream == nullptr || needed <= entry.done) continue;
    if (stream->done_ < needed) return {blocking};  // it returned first, so it was slow for reasons of its own
    const uint64_t needed_anyway = own_order.Find(entry.stream).maybe;
    stream->work.ForEach(entry.done, needed, [&](const Work& work) {
      // What is left of a blocking upload is that call's cost, and no later call's fault.
      if (work.call.op() == pb::OP_COPY && !work.call.api->asynchronous() && work.ticket <= stream->synced_) return;
      if (wait.oldest == nullptr || work.call.number < wait.oldest->call.number) wait.oldest = &work;
      KeepNewer(wait.newest, work);
      slight_bytes += Weight(work);
      if (work.nature == Nature::kKernel && slight_bytes < kSlightBytes) wait.small_kernels.push_back(work.kernel);
      if (work.RunsCode()) KeepNewer(wait.kernel, work);
      if (work.ticket > needed_anyway) KeepNewer(wait.foreign, work);
    });
  }
  wait.waited = wait.newest != nullptr;
  wait.slight = slight_bytes < kSlightBytes;
  wait.ns = call.fields.has_settled_ns() ? std::min(call.fields.settled_ns(), call.Took()) : call.Took();
  return wait;
}

}  // namespace culprit
