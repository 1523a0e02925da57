// Finds and loads CUPTI. It is never unloaded: that crashes at exit.
#pragma once

#include <cupti_callbacks.h>

#include <string>

namespace culprit::shim {

struct CuptiLibrary {
  void* handle = nullptr;  // the loader's
  std::string path;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiEnableDomain) enable_domain = nullptr;
};

// Prefers the program's own copy. `subscribe` is null if there is none to be had.
CuptiLibrary LoadCupti(const std::string& setting, int driver_version);

}  // namespace culprit::shim
