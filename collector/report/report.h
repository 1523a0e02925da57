// The result of an analysis. Every output format renders this and nothing else.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace culprit {

enum class Severity : uint8_t { kNote, kWarning, kError };

// In the order in which findings of one severity are best fixed.
enum class Kind : uint8_t {
  kUseAfterRelease,
  kOutOfBounds,
  kDeviceFault,
  kHang,
  kCaptureInvalidated,
  kStaleError,
  kFailedCall,
  kLeak,
  kStreamRace,
  kForbiddenSync,
  kHiddenSync,
  kGrowth,
  kUnawaitedDownload,
  kAllocationChurn,
};

inline constexpr std::array<std::string_view, 3> kSeverityNames = {"note", "warning", "error"};
inline constexpr std::array<std::string_view, 14> kKindNames = {
    "use-after-release",   "out-of-bounds",   "device-fault", "hang",
    "capture-invalidated", "stale-error",     "failed-call",  "leak",
    "stream-race",         "forbidden-sync",  "hidden-sync",  "growth",
    "unawaited-download",  "allocation-churn"};
inline constexpr std::array<std::string_view, 17> kResourceNames = {
    "stream",         "event",          "device-memory",   "pinned-memory",
    "managed-memory", "virtual-memory", "array",           "texture",
    "surface",        "graph",          "graph-exec",      "memory-pool",
    "module",         "ipc-handle",     "external-memory", "external-semaphore",
    "library-handle"};

inline std::string_view Name(Severity severity) { return kSeverityNames[static_cast<size_t>(severity)]; }
inline std::string_view Name(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

struct Frame {
  std::string function;  // demangled; empty if unknown
  std::string file;
  uint32_t line = 0;
  std::string source;  // the text of that line
  std::string module;  // empty for a Python frame
  uint64_t offset = 0;
  bool own = false;  // the user's code
};

struct Launch {
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t shared_bytes = 0;
  uint32_t stream = 0;
};

struct Related {
  std::string role;  // seen-at, suspect, captured, replay, released, allocated, waited-for, waiting, other, holder, ...
  std::string api;
  std::string kernel;
  Frame site;
  uint64_t call = 0;
};

// How far a stream had come at a fault or in a hang.
struct StreamStatus {
  uint32_t stream = 0;
  std::string name;
  uint64_t finished = 0;
  std::vector<Related> running;
  uint64_t not_started = 0;
};

// What a GPU dump says of the faulting instruction.
struct DeviceSite {
  Frame site;
  std::optional<std::array<uint32_t, 3>> block;
  std::optional<std::array<uint32_t, 3>> thread;
};

struct Finding {
  Kind kind = Kind::kFailedCall;
  Severity severity = Severity::kNote;
  std::string message;
  std::vector<std::string> evidence;  // a line each
  std::string advice;
  std::string api;
  uint64_t count = 1;
  std::string resource;
  uint64_t bytes = 0;
  std::string error;
  std::string cause;  // hidden-sync: free, pageable-memory, legacy-stream, module-load, full-queue, library-sync, ...
  std::string kernel;
  std::optional<Launch> launch;
  std::optional<bool> exact;
  std::optional<uint64_t> waited_ns;
  std::optional<uint64_t> gpu_idle_ns;  // hidden-sync, with --gpu-times: how long the GPU then stood idle
  Frame site;
  std::string site_key;  // equal for equal sites, across the processes of one build
  std::vector<Frame> stack;
  std::vector<Related> related;
  std::vector<StreamStatus> streams;
  std::optional<DeviceSite> device_site;
  std::vector<std::string> ranges;  // NVTX, outermost first
  std::vector<std::string> tests;   // the pytest or GoogleTest tests in which it happened

  // The occurrence that is described.
  size_t process = 0;  // index in Report::processes
  uint32_t thread = 0;
  uint64_t call = 0;              // the call's number in its process, from 1
  uint64_t time_ns = 0;           // since the epoch
  std::vector<size_t> processes;  // all in which it was found

  bool fatal = false;  // the process could not go on after it
};

// A wait that the user asked for.
struct Sync {
  std::string api;
  Frame site;
  std::string site_key;
  uint64_t count = 0;
  uint64_t waited_ns = 0;
};

// A call that had not returned when the trace ended.
struct OpenCall {
  uint32_t thread = 0;
  std::string api;
  std::string kernel;
  Frame site;
  uint64_t call = 0;
  std::optional<uint64_t> for_ns;
};

struct Gpu {
  uint32_t ordinal = 0;
  std::string name;
  uint32_t capability = 0;
  uint64_t memory_bytes = 0;
};

enum class Ending : uint8_t { kRunning, kExited, kSignalled, kVanished };

struct ProcessSummary {
  std::string host;
  uint32_t pid = 0;
  std::optional<uint32_t> rank;
  std::vector<std::string> command;
  std::string directory;
  uint64_t calls = 0;
  uint64_t launches = 0;
  uint64_t lost_records = 0;
  bool rotated = false;  // its oldest calls were dropped to keep the trace within --max-size
  Ending ending = Ending::kVanished;
  uint32_t status = 0;               // the exit status or the signal
  std::vector<std::string> sources;  // which of interposition, cupti, markers and python were live
  std::string driver_version;
  std::string runtime_version;
  std::vector<Gpu> gpus;
  std::vector<OpenCall> open_calls;
  std::vector<StreamStatus> busy_streams;  // only beside open calls
};

struct Report {
  std::vector<std::string> traces;
  bool complete = true;
  std::vector<std::string> caveats;         // why it is not complete
  bool saw_cuda = true;                     // if false, that is among the caveats
  std::vector<std::string> remarks;         // what limits the detail, though nothing was missed
  std::vector<std::string> checked_ranges;  // the no-sync ranges that got past their warm-up in some process
  std::vector<ProcessSummary> processes;
  std::vector<Sync> syncs;
  std::vector<Finding> findings;  // the most important first
};

}  // namespace culprit
