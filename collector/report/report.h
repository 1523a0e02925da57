// The result of an analysis. Every output format renders this and nothing else.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/report/caveat.h"
#include "collector/report/facts.pb.h"
#include "collector/report/kinds.h"

namespace culprit {

// What another call has to do with a finding.
enum class Role : uint8_t {
  kSeenAt,
  kSuspect,
  kRunning,
  kCaptured,
  kReplay,
  kReleased,
  kAllocated,
  kRefusedRelease,
  kReclaimed,
  kHolder,
  kWaitedFor,
  kWaiting,
  kVictim,
  kOther,
  kCaptureBegan,
  kIdleWait,
  kPageableCopy,
  kStartedCuda,
  kNeighbour,
  kNullAllocation,
  kRace,
};

inline constexpr std::array<std::string_view, 3> kSeverityNames = {"note", "warning", "error"};
inline constexpr std::array<std::string_view, 21> kRoleNames = {
    "seen-at",         "suspect",   "running",       "captured",     "replay",    "released",        "allocated",
    "refused-release", "reclaimed", "holder",        "waited-for",   "waiting",   "victim",          "other",
    "capture-began",   "idle-wait", "pageable-copy", "started-cuda", "neighbour", "null-allocation", "race"};
inline constexpr std::array<std::string_view, 18> kResourceNames = {
    "stream",         "event",          "device-memory",   "pinned-memory",
    "managed-memory", "virtual-memory", "array",           "texture",
    "surface",        "graph",          "graph-exec",      "memory-pool",
    "module",         "ipc-handle",     "external-memory", "external-semaphore",
    "context",        "library-handle"};

inline std::string_view Name(Severity severity) { return kSeverityNames[static_cast<size_t>(severity)]; }
inline std::string_view Name(Role role) { return kRoleNames[static_cast<size_t>(role)]; }

// One of kResourceNames.
std::string_view ResourceName(pb::Resource resource);

struct Frame {
  std::string function;  // demangled; empty if unknown
  std::string file;
  uint32_t line = 0;
  std::string source;  // the text of that line
  std::string module;  // empty for a Python frame
  uint64_t offset = 0;
  bool own = false;  // the user's code

  // The file that the code was loaded from.
  [[nodiscard]] const std::string& Origin() const { return module.empty() ? file : module; }
};

struct Launch {
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t shared_bytes = 0;
  uint32_t stream = 0;
};

struct Related {
  Role role = Role::kOther;
  std::string api;
  std::string kernel;
  Frame site;
  uint64_t call = 0;
  bool mentioned = false;  // the finding's words name its place
};

// How far a stream had come at a fault or in a hang.
struct StreamStatus {
  fact::Stream stream;
  uint64_t finished = 0;
  std::vector<Related> running;
  uint64_t not_started = 0;
};

// The faulting instruction. A GPU dump also gives its block, and one thread of its warp.
struct DeviceSite {
  Frame site;
  std::optional<std::array<uint32_t, 3>> block;
  std::optional<std::array<uint32_t, 3>> thread;
};

struct Finding {
  Kind kind = Kind::kFailedCall;
  Severity severity = Severity::kNote;
  fact::Facts facts;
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

  // The facts in words. The viewer's wording fills these in once all merging is over, and no code reads them.
  std::string message;
  std::vector<std::string> evidence;  // a line each
  std::string advice;
  bool launch_mentioned = false;  // they give the launch's shape

  // The suspects that nothing tells apart, if there are several. The site is the first one's, or its replay's.
  std::vector<Related> tied;
  std::string access;  // of a fault: read, write or atomic
  std::optional<uint64_t> address;

  // Below a Python site.
  std::optional<Frame> library_site;  // findings that differ in it are not merged, where their kind adds up time
  std::optional<Frame> native_site;   // in the user's own extension
  std::string operator_name;
  std::string thread_name;

  // Of a finding that costs time.
  std::optional<uint64_t> calls;   // how often the line ran; `count` is how often it waited
  std::optional<uint64_t> run_ns;  // the working time of its processes

  std::vector<std::string> details;  // evidence that does not change the next step

  [[nodiscard]] bool CostsTime() const { return kind == Kind::kHiddenSync || kind == Kind::kSlowCopy; }
  [[nodiscard]] bool IsAmongEquals() const { return !tied.empty() && tied.front().call == call; }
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
inline constexpr std::array<std::string_view, 4> kEndingNames = {"running", "exited", "signalled", "vanished"};

// A process that has called exec, or is presumed to have exited, has no status of its own, and gets 0.
enum class ExitBy : uint8_t { kExit, kExec, kPresumption };
inline constexpr std::array<std::string_view, 3> kExitByNames = {"exit", "exec", "presumption"};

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
  std::vector<std::string> sources;  // what was live: interposition, cupti, markers, python, ...
  std::string driver_version;
  std::string runtime_version;
  std::vector<Gpu> gpus;
  std::vector<OpenCall> open_calls;
  std::vector<StreamStatus> busy_streams;  // only beside open calls
  uint32_t parent_pid = 0;
  ExitBy exit_by = ExitBy::kExit;
  uint64_t start_ticks = 0;
  std::optional<Related> cuda_start;
  uint32_t cuda_starter_pid = 0;  // these two if CUDA had been started before it was forked
  uint64_t cuda_starter_ticks = 0;
  std::optional<Related> last_call;   // that has a site
  std::optional<uint64_t> silent_ns;  // from then, or from the GPU's last progress, until it was last watched
  bool elsewhere = false;             // it ran on another machine, where it may still be running
};

// What `culprit run` was given. It need not be a process that uses CUDA.
struct LaunchedCommand {
  std::vector<std::string> words;
  std::optional<uint32_t> status;  // as a shell gives it
};

struct Report {
  std::vector<std::string> traces;
  std::vector<Caveat> caveats;
  std::vector<Remark> remarks;
  std::vector<std::string> checked_ranges;  // the no-sync ranges that got past their warm-up in some process
  std::vector<ProcessSummary> processes;
  std::vector<Sync> syncs;
  std::vector<Finding> findings;  // the most important first
  std::vector<LaunchedCommand> commands;

  [[nodiscard]] bool complete() const { return caveats.empty(); }
  [[nodiscard]] bool saw_cuda() const { return std::ranges::count(caveats, Caveat::Type::kNoCuda, &Caveat::type) == 0; }
};

// The texts of caveats or remarks.
template <typename Item>
std::vector<std::string> Texts(const std::vector<Item>& items) {
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), &Item::text);
  return texts;
}

}  // namespace culprit
