// All that is known of the call which a thread is making. The recorder's parts each fill in or use some of it.
#pragma once

#include <cstdint>

#include "shim/api/api.h"
#include "shim/progress/stream.h"
#include "shim/record/kernels.h"

namespace culprit::shim {

// What a function's stream argument stands for: null is its default stream.
inline CUstream StreamHandle(const Api& api, uint64_t argument) {
  auto* const default_stream = api.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  return argument != 0 ? reinterpret_cast<CUstream>(argument) : default_stream;
}

// What a replay gives the GPU to do.
enum class GraphContent : uint8_t { kWork, kEvents, kNothing };

struct StackIds {
  uint32_t native = 0;
  uint32_t python = 0;
};

// What a plain call has too. It is apart from the arguments so that such a call has little to clear.
struct CallState {
  const Api* api = nullptr;  // null between calls
  const void* frame = nullptr;
  uint64_t entered_ns = 0;
  uint64_t settled_ns = 0;
  Context* context = nullptr;
  Stream* stream = nullptr;
  uint64_t ticket = 0;
  uint64_t paired_memset = 0;  // the ticket of one that has no marker, because this launch was expected
  const Kernel* kernel = nullptr;
  uint64_t kernel_handle = 0;
  uint32_t destroyed_context = 0;
  uint32_t native_stack = 0;
  bool names_context = false;  // so `context` need not be the current one
  bool has_stack = false;
  GraphContent replayed = GraphContent::kWork;
  bool is_work = false;  // not so an empty transfer or replay, which CUDA orders with nothing
  bool can_block = false;
  bool loaded_module = false;
  bool may_use_word = false;
};

struct OpenCall : CallState {
  Arguments arguments;
  protocol::Word word_before;  // the stream's, at the entry of a launch that may use a word

  [[nodiscard]] uint32_t ContextId() const { return context != nullptr ? context->id : 0; }
  [[nodiscard]] uint32_t StreamId() const { return stream != nullptr ? stream->id.load(std::memory_order_relaxed) : 0; }
  [[nodiscard]] uint64_t CaptureId() const { return stream != nullptr ? stream->capture : 0; }
};

}  // namespace culprit::shim
