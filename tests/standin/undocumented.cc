#include "tests/standin/undocumented.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/standin/standin.h"

namespace standin {
namespace {

bool Is(const char* variable, std::string_view value) {
  const char* given = std::getenv(variable);
  return given != nullptr && given == value;
}

// Apart from the shim's own declarations, as 32-bit words at the offsets of NVIDIA's headers.
struct Control {
  uint32_t client;
  uint32_t object;
  uint32_t command;
  uint32_t flags;
  uint32_t* parameters;
  uint32_t size;
  uint32_t status;
};

constexpr int kModuleFd = -2;
constexpr uint32_t kReadStates = 0x83de030c;
constexpr size_t kStateWords = 12;
constexpr size_t kAfterStates = 2 + 100 * kStateWords;

const Kernel* faulted = nullptr;

void Put(uint32_t* at, uint64_t value) { std::memcpy(at, &value, sizeof value); }

}  // namespace

Semaphore LaunchDescriptor::Describe() {
  constexpr uint32_t kWords = 8;
  constexpr uint32_t kHonestLaunches = 400;
  constexpr uint32_t kSilentLaunches = 100;
  if (Is("STANDIN_WORDS", "missing") || (Is("STANDIN_WORDS", "late") && ++silent_launches_ < kSilentLaunches))
    return {};
  const bool moved = Is("STANDIN_WORDS", "moved");
  auto& descriptor = descriptors_.at(moved ? 3 : 0);
  if (words_ == nullptr) {
    descriptor = std::make_shared<std::array<uint32_t, 128>>();
    words_ = static_cast<std::atomic<uint32_t>*>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  }
  const uint32_t launch = launches_++;
  if (launch == 0 && (Is("STANDIN_WORDS", "crowded") || Is("STANDIN_WORDS", "idle"))) {
    std::atomic<uint32_t>& idle = words_[size_t{kWords} * 4];
    for (size_t at = 0; at < 20; at += 4) {
      Put(&descriptor->at(at), reinterpret_cast<uintptr_t>(&idle));
      descriptor->at(at + 2) = idle = 1;
    }
  }
  if (Is("STANDIN_WORDS", "idle")) return {};
  Semaphore semaphore{&words_[size_t{launch % kWords} * 4], (launch / kWords + 1) * 4 - 1, (launch / kWords + 1) * 4};
  if (Is("STANDIN_WORDS", "starts")) semaphore = {words_, launch + 1, launch + 1};
  uint32_t* const pair = &descriptor->at(moved ? 57 : 20);
  const Semaphore before = std::exchange(last_, semaphore);
  const bool lags = Is("STANDIN_WORDS", "lags");
  if (lags && launch % 2 == 0) return semaphore;
  const Semaphore& shown = lags ? before : semaphore;
  Put(pair, reinterpret_cast<uintptr_t>(shown.word));
  pair[2] = shown.at_end;
  if (Is("STANDIN_WORDS", "eager") || (Is("STANDIN_WORDS", "turns-eager") && launch >= kHonestLaunches))
    *semaphore.word = semaphore.at_start;
  if (launch < kHonestLaunches) return semaphore;
  if (Is("STANDIN_WORDS", "early")) *semaphore.word = semaphore.at_end;
  if (Is("STANDIN_WORDS", "unmapped") && launch == kHonestLaunches) mprotect(words_, 4096, PROT_NONE);
  return Is("STANDIN_WORDS", "early") || Is("STANDIN_WORDS", "never") || Is("STANDIN_WORDS", "unmapped") ? Semaphore{}
                                                                                                         : semaphore;
}

void ReadFaultReport(const Kernel& kernel) {
  faulted = &kernel;
  for (const uint32_t first : {0, 100}) {
    std::vector<uint32_t> states(kAfterStates + (Is("STANDIN_REPORT", "longer") ? 6 : 4));
    states[1] = first == 0 ? 100 : 32;
    states[kAfterStates + 3] = first;
    Control control{1, 2, kReadStates, 0, states.data(), static_cast<uint32_t>(states.size() * sizeof(uint32_t))};
    ioctl(kModuleFd, _IOWR('F', 0x2a, Control), &control);
  }
}

extern "C" int StandinControl(int /*fd*/, void* argument) {
  auto& control = *static_cast<Control*>(argument);
  uint32_t* const reply = control.parameters;
  if (control.command == kReadStates) {
    reply[kAfterStates + 1] = faulted->access != UINT32_MAX ? 1 : 0;
    if (reply[kAfterStates + 3] == 0) return 0;  // the warp ran on one of the last SMs
    uint32_t* const state = &reply[2 + 7 * kStateWords];
    state[0] = faulted->global_error;
    state[1] = faulted->warp_error;
    Put(&state[6], faulted->address);
    Put(&state[8], faulted->pc);
    state[10] = faulted->cluster_error;
  } else if (Is("STANDIN_REPORT", "no-page")) {
    control.status = 0x56;  // NV_ERR_NOT_SUPPORTED
  } else {
    Put(reply, faulted->page);
    reply[3] = faulted->access;
    reply[16] = 1;
  }
  return 0;
}

}  // namespace standin
