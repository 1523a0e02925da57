// Tells the trace which objects are loaded, so that addresses can be given meaning outside the process.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "shim/transport/definitions.h"

namespace culprit::shim {

class Modules {
 public:
  explicit Modules(Definitions& definitions) : definitions_(definitions) {}

  // Records what was loaded since the last call. Returns true if something was unloaded, after which an address may
  // have a new meaning. Callers exclude each other.
  bool Refresh();

  // How many objects the process had loaded at the last Refresh. Any thread may ask.
  [[nodiscard]] uint64_t loads() const { return loads_; }

  // How many objects the process has unloaded so far.
  static uint64_t Unloads();

 private:
  void Define(const dl_phdr_info& object);

  Definitions& definitions_;
  std::atomic<uint64_t> loads_ = 0;
  uint64_t unloads_ = 0;
  std::vector<uint64_t> known_;  // sorted hashes of name and address
};

}  // namespace culprit::shim
