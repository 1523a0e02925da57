// All of a process's tracing state. It is made at the first CUDA call, so a process without one leaves no files.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "shim/process/environment.h"
#include "shim/progress/markers.h"
#include "shim/progress/streams.h"
#include "shim/record/apis.h"
#include "shim/record/kernels.h"
#include "shim/record/recorder.h"
#include "shim/retention/rotation.h"
#include "shim/stacks/native.h"
#include "shim/stacks/python.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

struct Tracer {
  const Settings& settings = GetSettings();
  std::string trace_folder;
  uint32_t pid = 0;
  Folder folder;
  Definitions definitions{folder};
  Apis apis{definitions};
  NativeStacks native_stacks{definitions};
  PythonStacks python_stacks{definitions};
  Kernels kernels{definitions};
  Markers markers{definitions};
  Streams streams{definitions, markers};
  Ledger ledger;
  Rotation rotation{*this};
  std::atomic<bool> uses_pools = false;  // stream-ordered allocations, whose cudaFree does not wait

  // A thread that ends hands its lane on, so that short-lived threads cost no files.
  std::mutex threads_mutex;
  std::vector<Lane*> lanes;
  std::vector<Lane*> spare_lanes;
  uint32_t last_lane = 0;
  uint32_t last_thread = 0;
};

// Null if the trace could not be started; the shim then only passes calls on.
Tracer* StartTracer();

// Null if nothing has been traced yet.
Tracer* RunningTracer();

inline thread_local Recorder* thread_recorder = nullptr;

Recorder* StartRecorder();
inline Recorder* ThisRecorder() { return thread_recorder != nullptr ? thread_recorder : StartRecorder(); }

// In a forked child: lets go of the parent's state without touching it.
void AbandonTracer();

class KeepErrno {
 public:
  KeepErrno() = default;
  ~KeepErrno() { errno = saved_; }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;

 private:
  int saved_ = errno;
};

}  // namespace culprit::shim
