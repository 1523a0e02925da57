#include "collector/report/report.h"

namespace culprit {

std::string_view ResourceName(pb::Resource resource) {
  switch (resource) {
    case pb::RESOURCE_NONE:
      return "";
    case pb::RESOURCE_STREAM:
      return "stream";
    case pb::RESOURCE_EVENT:
      return "event";
    case pb::RESOURCE_DEVICE_MEMORY:
      return "device-memory";
    case pb::RESOURCE_PINNED_MEMORY:
    case pb::RESOURCE_REGISTERED_MEMORY:
      return "pinned-memory";
    case pb::RESOURCE_MANAGED_MEMORY:
      return "managed-memory";
    case pb::RESOURCE_PHYSICAL_MEMORY:
    case pb::RESOURCE_ADDRESS_RANGE:
    case pb::RESOURCE_MAPPING:
      return "virtual-memory";
    case pb::RESOURCE_ARRAY:
      return "array";
    case pb::RESOURCE_TEXTURE:
      return "texture";
    case pb::RESOURCE_SURFACE:
      return "surface";
    case pb::RESOURCE_GRAPH:
      return "graph";
    case pb::RESOURCE_GRAPH_EXEC:
      return "graph-exec";
    case pb::RESOURCE_MEMORY_POOL:
      return "memory-pool";
    case pb::RESOURCE_MODULE:
      return "module";
    case pb::RESOURCE_IPC_HANDLE:
      return "ipc-handle";
    case pb::RESOURCE_EXTERNAL_MEMORY:
      return "external-memory";
    case pb::RESOURCE_EXTERNAL_SEMAPHORE:
      return "external-semaphore";
    case pb::RESOURCE_CONTEXT:
      return "context";
  }
  return "";
}

}  // namespace culprit
