#include "shim/progress/streams.h"

#include <sched.h>

#include "shim/driver/driver.h"

namespace culprit::shim {
namespace {

using wire::StreamKind;

bool IsDefault(CUstream handle) { return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD; }

// A real handle is an aligned address, so an odd key cannot collide with one.
uint64_t Key(const StreamName& name) {
  if (!IsDefault(name.handle)) return reinterpret_cast<uintptr_t>(name.handle);
  const uint64_t thread = name.handle == CU_STREAM_PER_THREAD ? name.thread : 0;
  return thread << 32 | (name.context != nullptr ? name.context->id : 0) << 1 | 1;
}

}  // namespace

Context* Streams::AddContext(CUcontext handle) {
  const std::lock_guard lock(mutex_);
  const auto key = reinterpret_cast<uintptr_t>(handle);
  if (auto* known = contexts_.FindObject<Context>(key)) return known;
  auto* context = new Context;
  context->id = ++last_context_;
  context->handle = handle;
  contexts_.SetObject(key, context);
  return context;
}

uint32_t Streams::DestroyContext(CUcontext handle) {
  markers_.DistrustRegistrations();
  const std::lock_guard lock(mutex_);
  auto* context = contexts_.FindObject<Context>(reinterpret_cast<uintptr_t>(handle));
  if (context == nullptr) return 0;
  contexts_.Set(reinterpret_cast<uintptr_t>(handle), 0);
  context->refuses_markers = true;
  const auto gone = [&](Stream* stream) {
    if (stream->context != context) return false;
    if (const uint64_t key = stream->key.exchange(0)) streams_.Set(key, 0);
    markers_.Release(*stream, true);
    spare_.push_back(stream);
    return true;
  };
  std::erase_if(live_, gone);
  std::erase_if(draining_, gone);
  std::erase_if(by_thread_, [&](const auto& entry) { return entry.second->context == context; });
  std::erase_if(by_capture_, [&](const auto& entry) { return entry.second->context == context; });
  return context->id;
}

[[gnu::hot]] Stream* Streams::Find(const StreamName& name) { return streams_.FindObject<Stream>(Key(name)); }

Stream* Streams::Add(const StreamName& name, unsigned flags) {
  Context* context = name.context;
  StreamKind kind = name.handle == CU_STREAM_LEGACY ? StreamKind::kLegacy : StreamKind::kPerThread;
  if (!IsDefault(name.handle)) {
    if (context != nullptr) {  // without one there is no CUPTI, and the shim leaves the driver alone
      const RelaxedCapture relaxed;
      CUcontext owner = nullptr;
      driver.stream_flags(name.handle, &flags);
      if (driver.stream_context(name.handle, &owner) == CUDA_SUCCESS) context = FindContext(owner);
    }
    kind = (flags & CU_STREAM_NON_BLOCKING) != 0 ? StreamKind::kNonBlocking : StreamKind::kBlocking;
  }
  const std::lock_guard lock(mutex_);
  if (Stream* known = Find(name)) return known;
  Stream* stream = Define(context, name.handle, kind, {});
  stream->thread = name.thread;
  stream->key = Key(name);
  if (kind == StreamKind::kPerThread) by_thread_.emplace(name.thread, stream);
  streams_.SetObject(stream->key, stream);
  return stream;
}

Stream* Streams::Define(Context* context, CUstream handle, StreamKind kind, const CapturePart& part) {
  std::erase_if(draining_, [&](Stream* stream) {
    if (!markers_.Release(*stream, false)) return false;
    spare_.push_back(stream);
    return true;
  });
  if (spare_.empty()) spare_.push_back(new Stream);
  Stream* stream = spare_.back();
  spare_.pop_back();
  stream->turnstile.Reset();
  stream->marked = stream->last_marker = stream->crossings = stream->passes_by_ns = 0;
  stream->words.Reset();
  stream->deferred = stream->crowded_out = stream->may_wait = stream->always_marked = false;
  stream->refused = stream->trigger_thread = 0;
  stream->id = ++last_stream_;
  stream->slot_epoch = 0;
  stream->kind = kind;
  stream->context = context;
  stream->handle = handle;
  stream->key = 0;
  stream->capture = part.capture;
  stream->graph = part.graph;
  stream->adds_to_graph = false;
  stream->capturing = nullptr;
  live_.insert(stream);
  definitions_.Write(wire::Record::kStream, 0, [&](Encoder& out) {
    out.Number(wire::Stream::kId, last_stream_);
    out.Number(wire::Stream::kContext, context != nullptr ? context->id : 0);
    out.Number(wire::Stream::kKind, kind);
    out.Number(wire::Stream::kCapture, part.capture);
    out.Number(wire::Stream::kParent, part.parent);
    out.Number(wire::Stream::kGraph, part.graph);
  });
  return stream;
}

void Streams::Retire(Stream& stream) {
  if (live_.erase(&stream) == 0) return;
  if (stream.key != 0) streams_.Set(stream.key, 0);
  stream.key = 0;
  draining_.push_back(&stream);
}

void Streams::Remove(Stream& stream) {
  if (IsDefault(stream.handle)) return;
  // A kernel can tell this thread that it has finished while the thread that launched it is still adding its marker.
  constexpr uint64_t kPatienceNs = 100'000'000;
  if (stream.turnstile.Occupied()) {
    for (const uint64_t start = protocol::ClockNs();
         stream.turnstile.Occupied() && protocol::ClockNs() - start < kPatienceNs;) {
      sched_yield();
    }
  }
  const auto undisturbed = unmarked_.HoldOff();
  const std::lock_guard lock(mutex_);
  Retire(stream);
}

void Streams::RemoveThread(uint32_t thread) {
  const auto undisturbed = unmarked_.HoldOff();
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = by_thread_.equal_range(thread); entry != end; ++entry) Retire(*entry->second);
  by_thread_.erase(thread);
}

Stream* Streams::FindCapturePart(Stream& stream) {
  if (stream.kind == StreamKind::kLegacy) return &stream;
  const OwnCalls own;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  uint64_t capture = 0;
  CUgraph graph = nullptr;
  driver.capture_info(stream.handle, &status, &capture, &graph, nullptr, nullptr);
  Stream* part = stream.capturing;
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return &stream;
  // The driver no longer gives the id of a capture that has been invalidated.
  if (part != nullptr && (part->capture == capture || status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)) return part;
  const std::lock_guard lock(mutex_);
  part = Define(stream.context, stream.handle, StreamKind::kCapture,
                {capture, reinterpret_cast<uintptr_t>(graph), stream.id});
  part->capturing = &stream;
  by_capture_.emplace(capture, part);
  return stream.capturing = part;
}

void Streams::RewindCapture(const Stream& origin) {
  std::vector<const Stream*> parts;
  {
    const std::lock_guard lock(mutex_);
    for (auto [entry, end] = by_capture_.equal_range(origin.capture); entry != end; ++entry) {
      parts.push_back(entry->second);
    }
  }
  for (const Stream* part : parts) markers_.Rewind(origin.handle, *part);
}

void Streams::EndCapture(uint64_t capture) {
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = by_capture_.equal_range(capture); entry != end; ++entry) {
    Stream* part = entry->second;
    Stream* expected = part;
    part->capturing.load()->capturing.compare_exchange_strong(expected, nullptr);
    if (part->slot == 0) Retire(*part);  // a part with markers lasts as long as its graph may
  }
  by_capture_.erase(capture);
  --captures_;
}

}  // namespace culprit::shim
