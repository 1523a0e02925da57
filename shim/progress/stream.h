// What the shim keeps for each context and stream.
#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "shim/progress/turnstile.h"
#include "shim/protocol/wire.h"

namespace culprit::shim {

struct Context {
  uint32_t id = 0;
  CUcontext handle = nullptr;
  std::atomic<bool> described = false;
  std::atomic<bool> refuses_markers = false;
  std::vector<uint32_t> free_slots;  // guarded by Markers
};

struct alignas(64) Stream {
  Turnstile turnstile;
  std::atomic<uint64_t> marked = 0;    // the value of the last marker issued
  std::atomic<bool> deferred = false;  // the last kernel's marker was put off, so as not to part it from a dependent
  std::atomic<uint32_t> id = 0;        // these two are read by samplers, also while the stream is being reused
  std::atomic<uint32_t> slot = 0;
  CUdeviceptr slot_address = 0;
  uint32_t slot_epoch = 0;
  std::atomic<wire::StreamKind> kind = wire::StreamKind::kBlocking;
  std::atomic<Context*> context = nullptr;
  CUstream handle = nullptr;
  uint64_t key = 0;
  uint64_t capture = 0;
  std::atomic<Stream*> capturing = nullptr;  // what stands for this stream in the capture that it last joined
};

}  // namespace culprit::shim
