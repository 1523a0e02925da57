// How a trace is arranged on disk, and the memory that the shim shares with the collector.
//
//   TRACE/culprit-trace               "culprit-trace VERSION\nrun RUN-ID\n"
//   TRACE/rank-N                      under a job launcher: the process that stood for the rank
//   TRACE/HOST-PID-START-EXEC/        one process
//       LANE.INDEX                    a chunk: a ChunkHeader, then pb::Record messages back to back
//       LANE.INDEX.zst                the payload of a finished chunk, compacted by the collector
//       losses                        a Losses page
//       replaced                      empty: the process has since called exec
//   TRACE/HOST-PID.untraced           a process that used CUDA and is not in the trace; as a file, it says why
//
// Lane 0 holds definitions; every other lane has one writing thread at a time. A chunk is a file of fixed size, mapped
// shared. Its writer appends a record and then stores the header's commit word, which holds the payload's length and
// checksum. So a record is safe as soon as it is written, whatever happens to the process, and a reader never sees half
// of one. A chunk ends with a `next_chunk` record, written only once its successor exists.
#pragma once

#include <nmmintrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <string>

namespace culprit::protocol {

inline constexpr uint32_t kFormatVersion = 2;
inline constexpr const char* kTraceFile = "culprit-trace";
inline constexpr const char* kLossesFile = "losses";
inline constexpr const char* kReplacedFile = "replaced";
inline constexpr const char* kUntracedSuffix = ".untraced";
inline constexpr const char* kCompactedSuffix = ".zst";
inline constexpr uint32_t kDefinitionsLane = 0;
inline constexpr uint32_t kFirstCheckpointLane = 1'000'000;

inline constexpr size_t kFirstChunkBytes = size_t{16} << 10;
inline constexpr size_t kUsualChunkBytes = size_t{256} << 10;
inline constexpr size_t kMaxChunkBytes = size_t{1} << 20;
inline constexpr size_t kMaxRecordBytes = size_t{128} << 10;
inline constexpr size_t kMaxStackDepth = 256;
inline constexpr uint64_t kDefaultMaxSize = uint64_t{1} << 30;  // of one process's folder
inline constexpr uint64_t kSmallestMaxSize = uint64_t{4} << 20;

// The environment through which a launcher, or the first traced process, instructs the shim.
inline constexpr const char* kOutputVariable = "CULPRIT_OUTPUT";
inline constexpr const char* kRunIdVariable = "CULPRIT_RUN_ID";
inline constexpr const char* kMemberVariable = "CULPRIT_JOB_MEMBER";
inline constexpr const char* kLauncherVariable = "CULPRIT_LAUNCHER";
inline constexpr const char* kCuptiVariable = "CULPRIT_CUPTI";
inline constexpr const char* kCuptiOff = "off";  // as its value
inline constexpr const char* kMarkersVariable = "CULPRIT_MARKERS";
inline constexpr const char* kGraphMarkersVariable = "CULPRIT_GRAPH_MARKERS";
inline constexpr const char* kGpuDumpVariable = "CULPRIT_GPU_DUMP";
inline constexpr const char* kProgressWordsVariable = "CULPRIT_PROGRESS_WORDS";
inline constexpr const char* kFaultReportVariable = "CULPRIT_FAULT_REPORT";
inline constexpr const char* kTensorsVariable = "CULPRIT_TENSORS";
inline constexpr const char* kAllCallsVariable = "CULPRIT_ALL_CALLS";
inline constexpr const char* kGpuTimesVariable = "CULPRIT_GPU_TIMES";
inline constexpr const char* kMaxSizeVariable = "CULPRIT_MAX_SIZE";
inline constexpr const char* kWriteVariable = "CULPRIT_WRITE";
inline constexpr const char* kAsanVariable = "ASAN_OPTIONS";
inline constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kNvtxInjectionVariable = "NVTX_INJECTION64_PATH";

struct ChunkHeader {
  static constexpr uint32_t kMagic = 0x54504c43;  // "CLPT"
  uint32_t magic;
  uint32_t version;
  std::atomic<uint64_t> commit;  // payload bytes in the low half, their CRC-32C in the high half
};

enum Loss : uint8_t { kLostCalls, kLostDefinitions, kLastErrno, kDroppedAfterFault, kLossCount };

struct Losses {
  std::array<std::atomic<uint64_t>, kLossCount> count;
};

// Progress markers live in a memfd of this name: an array of slots, of which the first holds the number in use, and
// then the rings of words.h.
inline constexpr const char* kMarkerMemoryName = "culprit-markers";
inline constexpr size_t kMarkerSlots = size_t{1} << 20;

struct alignas(64) MarkerSlot {
  std::atomic<uint64_t> done;  // written by the GPU
  std::atomic<uint32_t> stream;
  std::atomic<uint32_t> ring;       // from 1; zero if the stream uses no progress words
  std::atomic<uint64_t> last_word;  // these two are tickets
  std::atomic<uint64_t> word_done;  // as of the shim's last look

  [[nodiscard]] uint64_t Finished() const { return std::max(done.load(), word_done.load()); }
};

inline std::string ChunkName(uint32_t lane, uint32_t index) {
  return std::to_string(lane) + '.' + std::to_string(index);
}

inline std::string UntracedName(const std::string& host, uint32_t pid) {
  return host + '-' + std::to_string(pid) + kUntracedSuffix;
}

// The driver writes a process's GPU dump into the trace's folder; it fills in %h and %p itself.
inline constexpr const char* kGpuDumpPattern = "gpu-dump-%h-%p";
inline std::string GpuDumpName(const std::string& host, uint32_t pid) {
  return "gpu-dump-" + host + '-' + std::to_string(pid);
}

inline uint64_t ClockNs(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

[[gnu::target("sse4.2")]] inline uint32_t ExtendChecksum(uint32_t checksum, const char* data, size_t size) {
  uint64_t wide = checksum;
  for (; size >= 8; data += 8, size -= 8) {
    uint64_t word = 0;
    std::memcpy(&word, data, 8);
    wide = _mm_crc32_u64(wide, word);
  }
  checksum = static_cast<uint32_t>(wide);
  if (uint32_t word = 0; (size & 4) != 0) {
    std::memcpy(&word, data, 4);
    checksum = _mm_crc32_u32(checksum, word);
  }
  if (uint16_t word = 0; (size & 2) != 0) {
    std::memcpy(&word, data + (size & 4), 2);
    checksum = _mm_crc32_u16(checksum, word);
  }
  return (size & 1) != 0 ? _mm_crc32_u8(checksum, static_cast<uint8_t>(data[size - 1])) : checksum;
}

// Not zero, so that a payload of zeros does not pass.
inline constexpr uint32_t kChecksumSeed = 0xffffffff;

}  // namespace culprit::protocol
