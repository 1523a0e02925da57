#include "collector/follow/health.h"

#include <dlfcn.h>

#include <chrono>
#include <cstdint>
#include <future>
#include <thread>

namespace culprit {
namespace {

// A driver whose GPU has died can block for ever.
constexpr std::chrono::seconds kPatience{10};

// The little of NVML's stable interface that is used; nvml.h is not part of every toolkit.
constexpr int kSuccess = 0;
constexpr int kFunctionNotFound = 13;
constexpr int kGpuIsLost = 15;
constexpr int kCorrected = 0;
constexpr int kUncorrected = 1;
constexpr int kSinceDriverLoad = 0;
constexpr int kDieSensor = 0;
struct Memory {
  uint64_t total, free, used;
};

template <typename... Arguments>
int Ask(void* library, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr ? function(arguments...) : kFunctionNotFound;
}

void Describe(void* library, void* device, pb::Health& health) {
  const auto ask = [&](const char* name, auto... arguments) {
    const int result = Ask(library, name, device, arguments...);
    if (result == kGpuIsLost) health.set_lost(true);
    return result == kSuccess;
  };
  uint64_t value = 0;
  if (ask("nvmlDeviceGetTotalEccErrors", kUncorrected, kSinceDriverLoad, &value)) {
    health.set_uncorrected_ecc_errors(value);
  }
  if (ask("nvmlDeviceGetTotalEccErrors", kCorrected, kSinceDriverLoad, &value)) health.set_corrected_ecc_errors(value);
  if (ask("nvmlDeviceGetCurrentClocksEventReasons", &value) ||
      ask("nvmlDeviceGetCurrentClocksThrottleReasons", &value)) {
    health.set_throttle_reasons(value);
  }
  if (uint32_t celsius = 0; ask("nvmlDeviceGetTemperature", kDieSensor, &celsius)) health.set_celsius(celsius);
  if (Memory memory{}; ask("nvmlDeviceGetMemoryInfo", &memory)) {
    health.set_used_bytes(memory.used);
    health.set_total_bytes(memory.total);
  }
}

std::vector<pb::Health> AskNvml(const std::vector<std::string>& pci_bus_ids) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr || Ask(library, "nvmlInit_v2") != kSuccess) return {};
  std::vector<pb::Health> answers;
  for (const std::string& id : pci_bus_ids) {
    void* device = nullptr;
    const int result = Ask(library, "nvmlDeviceGetHandleByPciBusId_v2", id.c_str(), &device);
    if (result != kSuccess && result != kGpuIsLost) continue;
    pb::Health& health = answers.emplace_back();
    health.set_pci_bus_id(id);
    if (result == kSuccess) {
      Describe(library, device, health);
    } else {
      health.set_lost(true);
    }
  }
  Ask(library, "nvmlShutdown");
  return answers;
}

}  // namespace

std::vector<pb::Health> ReadHealth(const std::vector<std::string>& pci_bus_ids) {
  if (pci_bus_ids.empty()) return {};
  std::packaged_task<std::vector<pb::Health>()> task([pci_bus_ids] { return AskNvml(pci_bus_ids); });
  auto answers = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error&) {
    return {};
  }
  return answers.wait_for(kPatience) == std::future_status::ready ? answers.get() : std::vector<pb::Health>();
}

}  // namespace culprit
