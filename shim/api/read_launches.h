// Reads the arguments of launches.
#pragma once

#include <algorithm>
#include <span>

#include "shim/api/read_objects.h"

namespace culprit::shim {

inline void Shape(Arguments& out, bool /*returned*/, dim3 grid, dim3 block, uint64_t shared_bytes) {
  const auto shared = static_cast<uint32_t>(std::min<uint64_t>(shared_bytes, UINT32_MAX));
  out.shape = {grid.x, grid.y, grid.z, block.x, block.y, block.z, shared};
}

// The runtime's and the driver's attributes have the same numbers and members.
template <typename Attribute>
void LaunchAttributes(Arguments& out, const Attribute* attributes, unsigned count) {
  for (const Attribute& attribute : std::span(attributes, attributes == nullptr ? 0 : count)) {
    const auto& value = [&]() -> const auto& {
      if constexpr (requires { attribute.val; }) {
        return attribute.val;
      } else {
        return attribute.value;
      }
    }
    ();
    const auto id = static_cast<CUlaunchAttributeID>(attribute.id);
    if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      out.programmatic = value.programmaticStreamSerializationAllowed != 0;
    } else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      out.clustered = value.clusterDim.x != 0;  // even of one block, for which the GPU may take a preferred size
    } else if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      Assign(out.handle, value.programmaticEvent.event);
    } else if (id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      Assign(out.source, value.launchCompletionEvent.event);
    } else if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) {
      out.unknowable = value.deviceUpdatableKernelNode.deviceUpdatable != 0;
    }
  }
}

inline void LaunchConfig(Arguments& out, bool returned, const cudaLaunchConfig_t* config) {
  if (returned || config == nullptr) return;
  Shape(out, returned, config->gridDim, config->blockDim, config->dynamicSmemBytes);
  Assign(out.stream, config->stream);
  LaunchAttributes(out, config->attrs, config->numAttrs);
}

inline void LaunchConfig(Arguments& out, bool returned, const CUlaunchConfig* config) {
  if (returned || config == nullptr) return;
  Shape(out, returned, {config->gridDimX, config->gridDimY, config->gridDimZ},
        {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes);
  Assign(out.stream, config->hStream);
  LaunchAttributes(out, config->attrs, config->numAttrs);
}

}  // namespace culprit::shim
