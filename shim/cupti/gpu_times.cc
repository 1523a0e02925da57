#include "shim/cupti/gpu_times.h"

#include <cupti_activity.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "shim/driver/driver.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

constexpr size_t kBufferBytes = size_t{1} << 20;
constexpr size_t kNumbersPerRecord = size_t{3} * 1024;
constexpr uint32_t kFlushPeriodMs = 200;

decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
decltype(&cuptiActivityFlushAll) flush_all = nullptr;
pid_t owner = 0;

void Write(std::vector<uint64_t>& spans) {
  if (Recorder* recorder = spans.empty() ? nullptr : ThisRecorder()) {
    recorder->lane().WriteTimed(wire::Record::kGpuTimes, protocol::ClockNs(), spans.size() * Encoder::kMaxNumberBytes,
                                [&](Encoder& out) { out.Packed(wire::GpuTimes::kSpans, spans); });
  }
  spans.clear();
}

// Later versions of these structs only add fields at the end.
template <typename Activity>
void Add(const CUpti_Activity* record, std::vector<uint64_t>& spans) {
  const auto& activity = *reinterpret_cast<const Activity*>(record);
  if (activity.start == 0 || activity.end < activity.start) return;  // it never finished
  spans.insert(spans.end(), {activity.correlationId, activity.start, activity.end - activity.start});
}

void OnBufferWanted(uint8_t** buffer, size_t* size, size_t* max_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *max_records = 0;
}

void OnBufferDone(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t filled) {
  std::vector<uint64_t> spans;
  for (CUpti_Activity* record = nullptr; filled != 0 && next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) Add<CUpti_ActivityKernel9>(record, spans);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) Add<CUpti_ActivityMemcpy5>(record, spans);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) Add<CUpti_ActivityMemset4>(record, spans);
    if (spans.size() >= kNumbersPerRecord) Write(spans);
  }
  Write(spans);
  std::free(buffer);
}

void Flush(uint32_t flags) {
  if (flush_all == nullptr || getpid() != owner) return;
  const OwnCalls own;
  flush_all(flags);
}

template <typename Function, typename... Values>
bool Call(const CuptiLibrary& cupti, const char* name, Values... values) {
  const auto function = reinterpret_cast<Function*>(dlsym(cupti.handle, name));
  return function != nullptr && function(values...) == CUPTI_SUCCESS;
}

}  // namespace

void StartGpuTimes(const CuptiLibrary& cupti, Definitions& definitions) {
  next_record = reinterpret_cast<decltype(next_record)>(dlsym(cupti.handle, "cuptiActivityGetNextRecord"));
  const CUpti_TimestampCallbackFunc clock = [] { return protocol::ClockNs(); };
  bool started =
      next_record != nullptr &&
      Call<decltype(cuptiActivityRegisterTimestampCallback)>(cupti, "cuptiActivityRegisterTimestampCallback", clock) &&
      Call<decltype(cuptiActivityRegisterCallbacks)>(cupti, "cuptiActivityRegisterCallbacks", OnBufferWanted,
                                                     OnBufferDone);
  for (const auto kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
    started = started && Call<decltype(cuptiActivityEnable)>(cupti, "cuptiActivityEnable", kind);
  }
  if (started) {
    Call<decltype(cuptiActivityFlushPeriod)>(cupti, "cuptiActivityFlushPeriod", kFlushPeriodMs);
    owner = getpid();
    flush_all = reinterpret_cast<decltype(flush_all)>(dlsym(cupti.handle, "cuptiActivityFlushAll"));
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  definitions.Write(wire::Record::kSources, 0,
                    [&](Encoder& out) { out.Always(wire::Sources::kGpuTimes, started ? 1 : 0); });
}

void FlushGpuTimes() { Flush(0); }

void FlushGpuTimesAtFault() {
  static std::atomic<bool> flushed = false;
  if (!flushed.exchange(true)) Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void FlushGpuTimesAtExit() {
  if (flush_all != nullptr) std::atexit([] { Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
}

}  // namespace culprit::shim
