// What the shim needs to know about a module's device code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace culprit::shim {

struct DeviceCode {
  struct Function {
    std::string_view name;
    uint64_t bytes;
    bool may_trap;  // in its own code
  };
  std::vector<Function> functions;
  size_t kernels = 0;  // among them

  // Kernels that tell the GPU when their dependents may start (programmatic dependent launch). A marker right behind
  // one would make the dependent wait for its end.
  std::vector<std::string_view> triggering_kernels;
  // Kernels that can fail an assertion, also in a function that they call; and if there is one, the module's strings,
  // among which are each assertion's file and condition.
  std::vector<std::string_view> asserting_kernels;
  std::vector<std::string_view> strings;
  std::string_view toolkit_version;
  bool has_lines = false;
  bool launches_kernels = false;  // from the GPU (protocol/gpu_launches.h)
};

// The result points into `cubin`.
DeviceCode InspectDeviceCode(std::string_view cubin);

// The same image, in which only the symbols and the line information have contents.
std::string KeepOnlyLines(std::string_view cubin);

}  // namespace culprit::shim
