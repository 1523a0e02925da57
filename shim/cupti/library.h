// One CUPTI file in this process. There may be several: Triton brings its own beside PyTorch's.
#pragma once

#include <cupti_callbacks.h>

#include <cstdint>
#include <string>

namespace culprit::shim {

// Never destroyed, and its file is never unloaded: that crashes at exit.
struct CuptiLibrary {
  void* handle = nullptr;  // the loader's
  std::string path;
  uint32_t version = 0;  // as cuptiGetVersion gives it; a later one is larger
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiEnableDomain) enable_domain = nullptr;

  const CuptiLibrary* next = nullptr;  // of all that are known

  // These take the loader's lock.
  [[nodiscard]] void* Find(const char* name) const;

  template <typename... Parameters>
  CUptiResult Call(const char* name, Parameters... arguments) const {
    auto* function = reinterpret_cast<CUptiResult (*)(Parameters...)>(Find(name));
    return function != nullptr ? function(arguments...) : CUPTI_ERROR_NOT_SUPPORTED;
  }
};

// The CUPTI that defines this symbol: always the same object for one file. Null if the file is no CUPTI.
const CuptiLibrary* CuptiDefining(const void* symbol);

}  // namespace culprit::shim
