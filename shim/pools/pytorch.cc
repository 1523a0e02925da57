#include "shim/pools/pytorch.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string_view>

#include "shim/guards/spare_stack.h"
#include "shim/loader/rebind.h"
#include "shim/loader/resolve.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

// c10::Device is two bytes, a type and an index, and so comes in a register.
using Device = uint64_t;
using ReportUsage = void (*)(void* address, int64_t bytes, size_t live, size_t reserved, Device device);
using ReportRefusal = void (*)(int64_t bytes, size_t live, size_t reserved, Device device);

constexpr const char* kUsageName = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr const char* kRefusalName = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";
constexpr uint8_t kCuda = 1;  // c10::DeviceType

std::atomic<ReportUsage> report_usage = nullptr;
std::atomic<ReportRefusal> report_refusal = nullptr;
std::atomic<uint64_t> loads_searched = 0;
std::atomic<bool> found = false;

// A forked child frees the tensors that it has inherited, which is no use of CUDA.
[[gnu::always_inline]] inline void Record(uint32_t kind, Block& block, Device device, size_t live, size_t reserved) {
  if (static_cast<uint8_t>(device) != kCuda || RunningTracer() == nullptr) return;
  const KeepErrno keep_errno;
  block.device = static_cast<uint8_t>(device >> 8);
  if (Recorder* recorder = ThisRecorder()) recorder->WriteBlock(kind, block, {&block}, live, reserved);
}

[[gnu::hot]] void OnUsage(void* address, int64_t bytes, size_t live, size_t reserved, Device device) {
  Block block{reinterpret_cast<uintptr_t>(address), static_cast<uint64_t>(std::abs(bytes))};
  if (bytes != 0) Record(bytes > 0 ? wire::Record::kBlockMade : wire::Record::kBlockFreed, block, device, live, 0);
  report_usage.load(std::memory_order_relaxed)(address, bytes, live, reserved, device);
}

void OnRefusal(int64_t bytes, size_t live, size_t reserved, Device device) {
  Block block{0, static_cast<uint64_t>(bytes)};
  Record(wire::Record::kBlockRefused, block, device, live, reserved);
  report_refusal.load(std::memory_order_relaxed)(bytes, live, reserved, device);
}

// As the loader would have bound it: a definition in the global scope comes first.
template <typename Function>
Function Find(void* library, const char* name) {
  void* const global = dlsym(RTLD_DEFAULT, name);
  return reinterpret_cast<Function>(global != nullptr ? global : dlsym(library, name));
}

// The library is never closed, so what it leads to stays loaded.
wire::Tensors Tap(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  link_map* map = nullptr;
  bool tapped = false;
  if (library != nullptr && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) {
    report_usage = Find<ReportUsage>(library, kUsageName);
    report_refusal = Find<ReportRefusal>(library, kRefusalName);
    RebindImports(map->l_ld, [&](std::string_view name) -> void* {
      if (name == kRefusalName && report_refusal != nullptr) return reinterpret_cast<void*>(&OnRefusal);
      if (name != kUsageName || report_usage == nullptr) return nullptr;
      tapped = true;
      return reinterpret_cast<void*>(&OnUsage);
    });
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return tapped ? wire::Tensors::kRecorded : wire::Tensors::kNotUnderstood;
}

void Search(Tracer& tracer) {
  const std::vector<std::string> paths = LoadedObjects();
  const auto library = std::ranges::find_if(
      paths, [](std::string_view path) { return path.substr(path.rfind('/') + 1).starts_with("libc10_cuda"); });
  if (library == paths.end() || found.exchange(true)) return;
  const wire::Tensors state = tracer.settings.tensors ? Tap(*library) : wire::Tensors::kOff;
  tracer.definitions.Write(wire::Record::kSources, 0,
                           [&](Encoder& out) { out.Number(wire::Sources::kTensors, state); });
}

}  // namespace

void LookForPyTorch() {
  Tracer* const tracer = RunningTracer();
  if (found || tracer == nullptr) return;
  const uint64_t loads = tracer->native_stacks.loads_seen();
  if (loads_searched != loads && loads_searched.exchange(loads) != loads) WithRoomyStack([&] { Search(*tracer); });
}

}  // namespace culprit::shim
