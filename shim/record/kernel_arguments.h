// Writes a launch's arguments as in pb::Call, some at a time. Parameters of up to eight bytes are kept whole; of larger
// ones, only what may be an address.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "shim/api/api.h"
#include "shim/record/kernels.h"
#include "shim/transport/encoder.h"

namespace culprit::shim {

class KernelArguments {
 public:
  // Without a kernel there are none.
  KernelArguments(const Kernel* kernel, const Arguments& launch);

  static constexpr size_t kMostBytes = 2048;  // that one call writes
  void WriteSome(Encoder& out);
  [[nodiscard]] bool AtEnd() const { return index_ == parameters_.size(); }

  // Writes pb::Call's fields for a packed buffer that is not as long as the parameters. Some must be left.
  void WriteMisfit(Encoder& out) const {
    if (packed_.empty() || packed_.size() == parameters_.back().end()) [[likely]]
      return;
    out.Number(wire::Call::kPackedBytes, packed_.size());
    out.Number(wire::Call::kParameterBytes, parameters_.back().end());
  }

 private:
  std::span<const Kernel::Parameter> parameters_;
  const char* const* pointers_;
  std::string_view packed_;  // where there are no pointers
  size_t index_ = 0;
  size_t offset_ = 0;  // within a large parameter
};

}  // namespace culprit::shim
