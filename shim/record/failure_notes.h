// What explains a failure: the driver's log during the call, and a failure just before it that was part of it.
//
// Before the runtime reports a call that needs a kernel, it loads that kernel, so CUPTI shows the loading as the
// program's own calls. For a program built for another GPU (runtime 13.0):
//
//   cuLibraryLoadData     0
//   cuLibraryGetKernel    209    has the kernel's name, and the driver's words
//   cudaLaunchKernel      209    has neither
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shim/record/open_call.h"

namespace culprit::shim {

class FailureNotes {
 public:
  FailureNotes() { log_.reserve(kMaxLogBytes); }

  void Enter(const Api& api) {
    log_.clear();
    if (load_.result != 0 && !api.getter && (api.driver || api.waits != Waits::kFirstUse)) [[unlikely]]
      load_.result = 0;
  }

  void AddToLog(std::string_view message);

  // Returns whether the call's result repeats that of the loading before it.
  bool Exit(const OpenCall& call, uint32_t result) {
    return (load_.result != 0 || (result != 0 && call.api->loads_code)) && Compare(call, result);
  }

  [[nodiscard]] std::string_view log() const { return log_; }
  [[nodiscard]] std::string_view failed_kernel() const { return load_.kernel; }

 private:
  static constexpr size_t kMaxLogBytes = 1024;

  struct FailedLoad {
    uint32_t result = 0;
    std::string log;
    std::string kernel;
  };

  [[gnu::cold]] bool Compare(const OpenCall& call, uint32_t result);

  std::string log_;
  FailedLoad load_;
};

}  // namespace culprit::shim
