// Reads a launch's arguments as in pb::Call, some at a time. Parameters of up to eight bytes are kept whole; of larger
// ones, only what may be an address.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "shim/api/api.h"
#include "shim/record/kernels.h"

namespace culprit::shim {

class KernelArguments {
 public:
  KernelArguments(const Kernel& kernel, const Arguments& launch);

  // Good until the next call.
  std::span<const uint64_t> Next();
  [[nodiscard]] bool AtEnd() const { return index_ == count_; }

 private:
  const Kernel& kernel_;
  const char* const* pointers_;
  std::string_view packed_;  // where there are no pointers
  size_t count_;
  size_t index_ = 0;
  size_t offset_ = 0;  // within a large parameter
  std::array<uint64_t, 128> numbers_;
};

}  // namespace culprit::shim
