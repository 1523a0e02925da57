// What the shim needs to know about a module's device code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shim/record/cubin.h"
#include "shim/record/unread_arguments.h"

namespace culprit::shim {

struct DeviceCode {
  struct Function {
    std::string_view name;
    uint64_t bytes;
  };
  std::vector<Function> functions;
  std::vector<std::string_view> kernels;  // among them, sorted

  // Kernels that may tell the GPU when their dependents can start (programmatic dependent launch). A marker right
  // behind one would make the dependent wait for its end.
  std::vector<std::string_view> triggering_kernels;
  // Kernels that can fail an assertion, also in a function that they call; and if there is one, all device functions
  // with code of their own. Each has the numbers that its code spells out, among which are the assertions' lines.
  std::map<std::string_view, std::vector<uint32_t>> asserting_code;
  // Of a module that has such a kernel. Among them are each assertion's file and condition.
  std::vector<std::string_view> strings;
  // Those that may trap in their own code or in the driver's, and kernels for which a stack overflow would be a trap.
  std::vector<std::string_view> trapping_functions;
  std::map<std::string_view, UnreadArguments> unread_arguments;  // by kernel
  std::string_view toolkit_version;
  bool has_lines = false;
  bool launches_kernels = false;  // from the GPU (protocol/gpu_launches.h)
  // The kernels that do so, also through a callee or a function pointer. Empty if the module does not say which.
  std::vector<std::string_view> launching_kernels;

  [[nodiscard]] bool IsKernel(std::string_view name) const { return std::ranges::binary_search(kernels, name); }

  // Device functions that have code of their own.
  [[nodiscard]] bool HasCallees() const { return functions.size() > kernels.size(); }
};

// The result points into the image. Assertions, traps, unread arguments and launching kernels are looked for only
// `with_causes`.
DeviceCode InspectDeviceCode(const Cubin& cubin, bool with_causes);

// The same image, in which only the symbols and the line information have contents.
std::string KeepOnlyLines(const Cubin& cubin);

}  // namespace culprit::shim
