// All of a process's tracing state. It is made at the first CUDA call, so a process without one leaves no files.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "shim/guards/keep_errno.h"
#include "shim/record/recorder.h"
#include "shim/record/recording.h"

namespace culprit::shim {

struct Tracer : Recording {
  std::string trace_folder;
  uint32_t pid = 0;
  std::atomic<uint32_t> last_thread = 0;
  std::mutex switching_callbacks;     // CUPTI leaves it to its subscriber to do that one at a time
  std::atomic<uint32_t> threads = 0;  // that have a recorder; it only grows under that lock

  // Whether the calling thread, which has a recorder, may switch a callback of the driver's off; sure only under that
  // lock. With CUPTI 13.0, a thread that is inside the function at three such moments never hears of an entry again.
  [[nodiscard]] bool MayDropDriverCallbacks() const { return threads == 1; }
};

// Writes a line to the program's standard error.
void Say(const std::string& text);

// Null if the trace could not be started; the shim then only passes calls on.
Tracer* StartTracer();

// Null if nothing has been traced yet.
Tracer* RunningTracer();

inline thread_local Recorder* thread_recorder = nullptr;

[[gnu::cold]] Recorder* StartRecorder();
inline Recorder* ThisRecorder() { return thread_recorder != nullptr ? thread_recorder : StartRecorder(); }

// In a forked child: lets go of the parent's state without touching it.
void AbandonTracer();

}  // namespace culprit::shim
