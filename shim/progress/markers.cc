#include "shim/progress/markers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <string>

#include "shim/driver/driver.h"
#include "shim/protocol/errors.h"

namespace culprit::shim {
namespace {

constexpr uint32_t kBlockSlots = 256;  // the unit of registration
constexpr size_t kIdleBeforeSweep = 32;

// A part of a graph has few enough tickets for the low half of its slot.
CUresult WriteInGraph(CUstream stream, CUdeviceptr slot, uint64_t value) {
  return driver.set_words(slot, static_cast<uint32_t>(value), 1, stream);
}

template <typename Element>
Element* MapZeros(size_t count, int fd = -1) {
  const int flags = MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
  void* memory = mmap(nullptr, count * sizeof(Element), PROT_READ | PROT_WRITE, flags, fd, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, count * sizeof(Element), MADV_DONTDUMP);
  return static_cast<Element*>(memory);
}

}  // namespace

void Markers::Fail(Context& context, std::string_view what, int code) {
  if (protocol::IsSticky(static_cast<uint32_t>(code))) return;  // the program's fault, not the markers'
  if (code == CUDA_ERROR_CONTEXT_IS_DESTROYED || code == CUDA_ERROR_DEINITIALIZED) return;  // nothing is left to mark
  if (context.refuses_markers.exchange(true)) return;
  const std::string text = std::string(what) + " failed with error " + std::to_string(code);
  definitions_.Write(wire::Record::kSources, text.size(),
                     [&](Encoder& out) { out.Text(wire::Sources::kMarkerFailure, text); });
}

bool Markers::MapMemory() {
  constexpr size_t kBytes = protocol::kWordRingsOffset + protocol::kWordRings * sizeof(protocol::WordRing);
  owners_ = MapZeros<std::atomic<Stream*>>(protocol::kMarkerSlots);
  watched_ = MapZeros<std::atomic<uint64_t>>(protocol::kMarkerSlots / 64);
  if (owners_ == nullptr || watched_ == nullptr) return false;
  // Without a memfd the markers still work; only the collector cannot watch them from outside.
  int fd = WithinFileSizeLimit(kBytes) ? memfd_create(protocol::kMarkerMemoryName, MFD_CLOEXEC) : -1;
  if (fd >= 0 && ftruncate(fd, kBytes) != 0) {
    close(fd);
    fd = -1;
  }
  char* const memory = MapZeros<char>(kBytes, fd);
  if (memory != nullptr) words_.UseRings(reinterpret_cast<protocol::WordRing*>(memory + protocol::kWordRingsOffset));
  slots_ = reinterpret_cast<protocol::MarkerSlot*>(memory);
  if (fd >= 0) {
    fd = MoveHigh(fd);
    definitions_.Write(wire::Record::kSources, 0, [&](Encoder& out) { out.Number(wire::Sources::kMarkerFd, fd); });
  }
  return slots_ != nullptr;
}

bool Markers::ReserveBlock(Context& context) {
  const uint32_t first = used_slots_;
  if ((slots_ == nullptr && !MapMemory()) || first == protocol::kMarkerSlots) {
    Fail(context, "mapping memory", ENOMEM);
    return false;
  }
  for (uint32_t slot = first + kBlockSlots - 1; slot >= std::max(first, 1U); --slot) context.free_slots.push_back(slot);
  slots_[0].done = used_slots_ = first + kBlockSlots;
  return true;
}

bool Markers::Register(Context& context, uint32_t slot, CUdeviceptr& address) {
  const RelaxedCapture relaxed;
  const PushedContext pushed(context.handle);
  CUresult result = driver.device_pointer(&address, &slots_[slot], 0);
  if (result != CUDA_SUCCESS) {
    result = driver.register_memory(&slots_[slot - slot % kBlockSlots], kBlockSlots * sizeof *slots_,
                                    CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) {
      result = driver.device_pointer(&address, &slots_[slot], 0);
    }
  }
  if (result != CUDA_SUCCESS) Fail(context, "registering host memory", result);
  return result == CUDA_SUCCESS;
}

void Markers::Ready(Context& context) {
  uint32_t slot = 0;
  {
    const std::lock_guard lock(mutex_);
    if (context.refuses_markers || (context.free_slots.empty() && !ReserveBlock(context))) return;
    slot = context.free_slots.back();
  }
  CUdeviceptr address = 0;
  Register(context, slot, address);
}

bool Markers::Prepare(Stream& stream) {
  Context& context = *stream.context;
  if (context.refuses_markers) return false;
  const uint32_t epoch = epoch_.load();
  if (stream.slot == 0) {
    const std::lock_guard lock(mutex_);
    if (context.free_slots.empty() && !ReserveBlock(context)) return false;
    const uint32_t slot = context.free_slots.back();
    context.free_slots.pop_back();
    slots_[slot].done = slots_[slot].word_done = slots_[slot].last_word = 0;
    slots_[slot].stream = stream.id.load();
    owners_[slot] = &stream;
    stream.slot = slot;
    if (stream.kind == wire::StreamKind::kCapture) graph_parts_.push_back(&stream);
  }
  if (!Register(context, stream.slot, stream.slot_address)) return false;
  stream.slot_epoch = epoch;
  return true;
}

bool Markers::ClaimChannel(Stream& stream) {
  Context* const context = stream.context;
  Context* const primary = context->primary;
  const auto has_passed = [&](const Stream& holder) { return Done(holder) >= holder.blocks_until; };
  stream.blocks_until.store(stream.turnstile.Tickets(), std::memory_order_relaxed);
  if ((primary != nullptr ? primary : context)->channels.Claim(stream, most_blocked_, has_passed)) return true;
  definitions_.NoteLimit(wire::Limit::kChannels);
  return false;
}

bool Markers::Issue(Stream& stream, uint64_t value) {
  if (!HasSlot(stream)) [[unlikely]]
    return false;
  const OwnCalls own;
  const bool in_graph = stream.kind == wire::StreamKind::kCapture;
  const CUresult result = in_graph ? WriteInGraph(stream.handle, stream.slot_address, value)
                                   : driver.write_value(stream.handle, stream.slot_address, value, 0);
  if (result != CUDA_SUCCESS) [[unlikely]] {
    if (result == CUDA_ERROR_NOT_SUPPORTED && !in_graph) Fail(*stream.context, "cuStreamWriteValue64", result);
    return false;
  }
  stream.last_marker.store(value, std::memory_order_relaxed);
  if (in_graph) {
    stream.marked = value;
  } else {
    Watch(stream, value);
  }
  return true;
}

bool Markers::PassIfIdle(Stream& stream, uint64_t value) {
  const RelaxedCapture relaxed;  // another thread may have begun one just now
  if (!HasSlot(stream) || driver.stream_query(stream.handle) != CUDA_SUCCESS) return false;
  slots_[stream.slot].done = stream.last_marker = value;
  Watch(stream, value);
  return true;
}

void Markers::Rewind(CUstream origin, const Stream& part) {
  const OwnCalls own;
  if (part.marked != 0) WriteInGraph(origin, part.slot_address, 0);
}

void Markers::Take(Sample& sample, Sample::Depth depth) {
  const auto add = [&](const Stream& stream, uint64_t done, uint64_t marked, uint64_t unstarted) {
    if (sample.size == Sample::kCapacity) {
      sample.partial = true;
      definitions_.NoteLimit(wire::Limit::kBusyStreams);
    } else {
      if (sample.size == sample.entries.size()) sample.entries.resize(2 * sample.size + 16);
      sample.entries[sample.size++] = {&stream, stream.id, done, marked, unstarted};
    }
  };
  const uint32_t sweeps = sweeps_;
  size_t idle = 0;
  sample.size = 0;
  sample.partial = false;
  sample.depth = depth;
  for (uint32_t word = 0, words = used_slots_ / 64; word < words; ++word) {
    for (uint64_t bits = watched_[word]; bits != 0; bits &= bits - 1) {
      const uint32_t slot = word * 64 + static_cast<uint32_t>(std::countr_zero(bits));
      const Stream& stream = *owners_[slot];
      const uint64_t marked = stream.marked;
      const bool look = depth != Sample::Depth::kGlance && DoneIn(slot) < marked;
      const uint64_t unstarted = look ? words_.Look(stream, slots_[slot]) : 0;
      const uint64_t done = DoneIn(slot);
      if (done < marked && stream.slot == slot) {
        add(stream, done, marked, unstarted);
      } else {
        ++idle;
      }
    }
  }
  sample.partial |= sweeps % 2 != 0 || sweeps != sweeps_;
  if (idle > kIdleBeforeSweep) Sweep();
  if (depth != Sample::Depth::kFault) return;
  const std::lock_guard lock(mutex_);
  for (const Stream* part : graph_parts_) {
    if (const uint64_t done = Done(*part)) add(*part, done, part->marked, 0);
  }
}

// Keeps samples cheap in a program with many idle streams.
void Markers::Sweep() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  ++sweeps_;
  for (uint32_t word = 0; word < used_slots_ / 64; ++word) {
    for (uint64_t bits = watched_[word]; bits != 0; bits &= bits - 1) {
      const uint32_t slot = word * 64 + static_cast<uint32_t>(std::countr_zero(bits));
      watched_[word] &= ~Bit(slot);  // first, so that a marker issued meanwhile either sets it again or is seen below
      const Stream& stream = *owners_[slot];
      if (stream.turnstile.Occupied() || DoneIn(slot) < stream.marked) watched_[word] |= Bit(slot);
    }
  }
  ++sweeps_;
}

bool Markers::Release(Stream& stream, bool context_destroyed) {
  const uint32_t slot = stream.slot;
  if (slot == 0) return true;
  const bool drained = Done(stream) >= stream.marked && HasPassed(stream);
  if (!context_destroyed && (stream.kind == wire::StreamKind::kCapture || !drained)) return false;
  const std::lock_guard lock(mutex_);
  watched_[slot / 64] &= ~Bit(slot);
  slots_[slot].stream = 0;
  words_.Release(slots_[slot]);
  if (stream.kind == wire::StreamKind::kCapture) std::erase(graph_parts_, &stream);
  if (!context_destroyed) stream.context.load()->free_slots.push_back(slot);
  stream.blocks_until = 0;
  stream.slot = 0;
  return true;
}

}  // namespace culprit::shim
