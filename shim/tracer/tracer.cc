#include "shim/tracer/tracer.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "shim/guards/spare_stack.h"
#include "shim/protocol/host.h"
#include "shim/protocol/trace_folder.h"
#include "shim/tracer/announce.h"
#include "shim/tracer/cuda_start.h"
#include "shim/tracer/cupti_status.h"
#include "shim/tracer/ranges.h"

namespace culprit::shim {
namespace {

enum class Phase : uint8_t { kIdle, kStarting, kRunning, kFailed };

std::atomic<Phase> phase = Phase::kIdle;
Tracer* tracer = nullptr;
pthread_key_t thread_key;
bool has_thread_key = false;

void WriteProcess(Tracer& state) {
  constexpr size_t kMaxCommandBytes = 8192;
  const std::string command = protocol::ReadSmallFile("/proc/self/cmdline").substr(0, kMaxCommandBytes);
  const std::string host = protocol::HostName();
  const std::string directory = protocol::WorkingFolder();
  const size_t bytes = 3 * command.size() + host.size() + directory.size() + state.settings.launcher.size();
  state.definitions.Write(wire::Record::kProcess, bytes, [&](Encoder& out) {
    out.Text(wire::Process::kHost, host);
    out.Number(wire::Process::kPid, state.pid);
    out.Number(wire::Process::kParentPid, getppid());
    if (const auto status = protocol::ReadProcessStatus(state.pid))
      out.Number(wire::Process::kStartTicks, status->start_ticks);
    for (size_t at = 0; at < command.size(); at += std::strlen(&command[at]) + 1) {
      out.Element(wire::Process::kCommand, &command[at]);
    }
    out.Text(wire::Process::kDirectory, directory);
    if (const auto rank = protocol::JobRank()) out.Always(wire::Process::kRank, *rank);
    out.Number(wire::Process::kMonotonicNs, protocol::ClockNs());
    out.Number(wire::Process::kRealtimeNs, protocol::ClockNs(CLOCK_REALTIME));
    out.Text(wire::Process::kBootId, protocol::BootId());
    out.Text(wire::Process::kLauncher, state.settings.launcher);
    WriteCudaStarter(out, state.pid);
  });
  state.definitions.Write(wire::Record::kSources, 0, [&](Encoder& out) {
    out.Always(wire::Sources::kMarkerInterval, state.settings.marker_interval);
  });
}

// A thread that was given no name has the program's.
std::string ThreadName() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return std::string_view(program_invocation_short_name).starts_with(name.data()) ? "" : name.data();
}

void EndThread(void* /*value*/) {
  Recorder* recorder = thread_recorder;
  if (recorder == nullptr) return;
  thread_recorder = nullptr;
  tracer->streams.RemoveThread(recorder->thread());
  tracer->lanes.GiveBack(recorder->lane());
  delete recorder;
  --tracer->threads;
}

bool Start() {
  tracer = new Tracer;
  const protocol::Run& run = tracer->settings.run;
  tracer->pid = static_cast<uint32_t>(getpid());
  tracer->trace_folder = protocol::ClaimFolder(run);
  if (tracer->trace_folder.empty() || !tracer->folder.Create(tracer->trace_folder)) {
    const int error = errno;
    AnnounceToLauncher(tracer->settings, run.folder, error != 0 ? error : EIO);
    const std::string reason = std::strerror(error);  // NOLINT(concurrency-mt-unsafe): glibc's is safe
    Say("cannot write to " + run.folder + " (" + reason + "), so process " + std::to_string(getpid()) +
        " is not traced");
    return false;
  }
  AnnounceToLauncher(tracer->settings, tracer->folder.path(), 0);
  if (tracer->trace_folder != run.folder)
    Say(run.folder + " holds another run, so this trace is " + tracer->trace_folder);
  if (!has_thread_key) has_thread_key = pthread_key_create(&thread_key, EndThread) == 0;
  WriteProcess(*tracer);
  WriteCuptiStatus(tracer->definitions);
  return true;
}

}  // namespace

void Say(const std::string& text) {
  const std::string line = "culprit: " + text + '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

Tracer* StartTracer() {
  if (Phase idle = Phase::kIdle; phase == idle) {
    GetSettings();  // takes the loader's lock, so not while other threads wait for us
    if (phase.compare_exchange_strong(idle, Phase::kStarting)) phase = Start() ? Phase::kRunning : Phase::kFailed;
  }
  while (phase == Phase::kStarting) sched_yield();
  return RunningTracer();
}

[[gnu::hot]] Tracer* RunningTracer() { return phase == Phase::kRunning ? tracer : nullptr; }

void AbandonTracer() {
  phase = Phase::kIdle;
  thread_recorder = nullptr;
}

Recorder* StartRecorder() {
  if (phase == Phase::kFailed) return nullptr;
  const KeepErrno keep_errno;
  WithRoomyStack([] {
    if (StartTracer() == nullptr) return;
    {
      const std::lock_guard lock(tracer->switching_callbacks);
      ++tracer->threads;
    }
    tracer->python_stacks.Discover();
    Lane& lane = tracer->lanes.Take();
    const std::string name = ThreadName();
    lane.BeginThread(static_cast<uint32_t>(syscall(SYS_gettid)), name);
    thread_recorder = new Recorder(*tracer, lane, ++tracer->last_thread, name);
    if (has_thread_key) pthread_setspecific(thread_key, thread_recorder);
    WriteEarlyRanges(lane, tracer->definitions);
  });
  return thread_recorder;
}

}  // namespace culprit::shim
