// Built twice: as libc10, which has the profiler's entry points, and with ALLOCATOR as libc10_cuda, which calls them.
// With OLD the entry point has the signature of PyTorch 1, which the shim does not understand.
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
  int8_t type;
  int8_t index;
};

#ifdef OLD
using Total = int64_t;
#else
using Total = size_t;
#endif

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
void reportMemoryUsageToProfiler(void* address, int64_t bytes, Total live, Total reserved, Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, size_t live, size_t reserved, Device device);

#ifndef ALLOCATOR
extern "C" {
int64_t profiled_events = 0;
}
void reportMemoryUsageToProfiler(void*, int64_t, Total, Total, Device) { ++profiled_events; }
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) { ++profiled_events; }
#endif
// NOLINTEND(readability-identifier-naming)

}  // namespace c10

#ifdef ALLOCATOR
namespace {

constexpr size_t kSegmentBytes = size_t{256} << 20;
constexpr c10::Device kDevice{1, 0};
void* segment = nullptr;
size_t live = 0;

}  // namespace

// The test chooses each block's place in the one segment.
extern "C" void* Allocate(size_t offset, size_t bytes) {
  if (segment == nullptr && cudaMalloc(&segment, kSegmentBytes) != cudaSuccess) return nullptr;
  if (offset + bytes > kSegmentBytes) {
    c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(bytes), live, kSegmentBytes, kDevice);
    return nullptr;
  }
  void* const block = static_cast<char*>(segment) + offset;
  c10::reportMemoryUsageToProfiler(block, static_cast<int64_t>(bytes), live += bytes, kSegmentBytes, kDevice);
  return block;
}

extern "C" void Free(void* block, size_t bytes) {
  c10::reportMemoryUsageToProfiler(block, -static_cast<int64_t>(bytes), live -= bytes, kSegmentBytes, kDevice);
}
#endif
