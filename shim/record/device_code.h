// What the shim needs to know about a module's device code.
#pragma once

#include <string_view>
#include <vector>

namespace culprit::shim {

struct DeviceCode {
  // Kernels that tell the GPU when their dependents may start (programmatic dependent launch). A marker right behind
  // one would make the dependent wait for its end.
  std::vector<std::string_view> triggering_kernels;
  std::string_view toolkit_version;
};

// The result points into `cubin`.
DeviceCode InspectDeviceCode(std::string_view cubin);

}  // namespace culprit::shim
