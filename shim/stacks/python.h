// Reads the calling thread's Python frames without the GIL. While a thread is inside a CUDA call its own frames stand
// still, and they keep their code objects alive.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "shim/containers/intern_table.h"
#include "shim/stacks/python_layout.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

class PythonStacks {
 public:
  struct Frame {
    const char* code;
    uint64_t identity;
    uint32_t position;  // as in pb::PythonStack
  };
  // Room for one walk. Each thread brings its own, because its stack may be small.
  using Frames = std::array<Frame, protocol::kMaxStackDepth>;

  explicit PythonStacks(Definitions& definitions) : definitions_(definitions) {}

  // Looks for an interpreter, if none is known yet. Takes the loader's lock.
  void Discover();

  [[nodiscard]] bool found() const {
    const PythonLayout* layout = layout_.load(std::memory_order_acquire);
    return layout != nullptr && layout->supported;
  }

  // Zero if the thread has no Python frames.
  uint32_t Capture(Frames& frames) { return found() ? Walk(*layout_.load(std::memory_order_relaxed), frames) : 0; }

 private:
  uint32_t Walk(const PythonLayout& layout, Frames& frames);
  [[gnu::cold]] uint32_t Define(const PythonLayout& layout, uint64_t hash, const Frame* frames, size_t depth);
  uint32_t CodeId(const PythonLayout& layout, const Frame& frame);

  Definitions& definitions_;
  std::atomic<const PythonLayout*> layout_ = nullptr;
  std::mutex mutex_;
  InternTable codes_;
  InternTable stacks_;
  uint32_t last_code_ = 0;
  uint32_t last_stack_ = 0;
};

}  // namespace culprit::shim
