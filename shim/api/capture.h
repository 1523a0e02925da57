// Helpers that functions.table names for arguments which one expression cannot read.
#pragma once

#include <cupti.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <type_traits>

#include "shim/api/api.h"

namespace culprit::shim {

using enum wire::Direction;

template <typename Value>
void Assign(uint64_t& field, Value value) {
  if constexpr (std::is_pointer_v<Value>) {
    field = reinterpret_cast<uintptr_t>(value);
  } else {
    field = static_cast<uint64_t>(value);
  }
}

inline void Assign(Direction& field, Direction value) { field = value; }

template <typename Value>
void Output(Arguments& out, bool returned, const Value* handle) {
  if (returned && handle != nullptr) Assign(out.handle, *handle);
}

template <typename Address, typename Size>
void Global(Arguments& out, bool returned, const Address* address, const Size* bytes) {
  Output(out, returned, address);
  if (returned && bytes != nullptr) out.bytes = *bytes;
}

inline void Kind(Arguments& out, bool /*returned*/, cudaMemcpyKind kind) {
  out.direction =
      kind >= cudaMemcpyHostToHost && kind < cudaMemcpyDefault ? static_cast<Direction>(kind + 1) : kUnknown;
}

inline void Pitched(Arguments& out, bool /*returned*/, uint64_t width, uint64_t rows, uint64_t destination_pitch,
                    uint64_t source_pitch) {
  out.bytes = width * rows;
  if (out.bytes == 0) return;
  if (destination_pitch > width) out.handle_span = destination_pitch * (rows - 1) + width;
  if (source_pitch > width) out.source_span = source_pitch * (rows - 1) + width;
}

// Only the base addresses: offsets and extents are in elements or bytes, depending on the array involved.
inline void Copy3D(Arguments& out, bool returned, const cudaMemcpy3DParms* copy) {
  if (copy == nullptr) return;
  Assign(out.handle, copy->dstPtr.ptr);
  Assign(out.source, copy->srcPtr.ptr);
  Kind(out, returned, copy->kind);
}

template <typename Copy>
void DriverCopy(Arguments& out, bool /*returned*/, const Copy* copy) {
  if (copy == nullptr) return;
  const auto address = [](uint64_t& field, CUmemorytype type, const void* host, uint64_t device) {
    if (type == CU_MEMORYTYPE_HOST) Assign(field, host);
    if (type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED) field = device;
  };
  address(out.handle, copy->dstMemoryType, copy->dstHost, copy->dstDevice);
  address(out.source, copy->srcMemoryType, copy->srcHost, copy->srcDevice);
  if (copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED || copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED) return;
  const bool to_host = copy->dstMemoryType == CU_MEMORYTYPE_HOST;
  if (copy->srcMemoryType == CU_MEMORYTYPE_HOST) {
    out.direction = to_host ? kHostToHost : kHostToDevice;
  } else {
    out.direction = to_host ? kDeviceToHost : kDeviceToDevice;
  }
}

inline void ArraySize(Arguments& out, bool returned, const cudaChannelFormatDesc* format, uint64_t width,
                      uint64_t height, uint64_t depth) {
  if (!returned) return;
  const auto element = static_cast<uint64_t>(format->x + format->y + format->z + format->w) / 8;
  out.bytes = element * width * std::max<uint64_t>(height, 1) * std::max<uint64_t>(depth, 1);
}

template <typename Descriptor>
void DriverArraySize(Arguments& out, bool returned, const Descriptor* array) {
  if (!returned) return;
  uint64_t channel = 1;
  if (array->Format == CU_AD_FORMAT_UNSIGNED_INT16 || array->Format == CU_AD_FORMAT_SIGNED_INT16 ||
      array->Format == CU_AD_FORMAT_HALF) {
    channel = 2;
  } else if (array->Format == CU_AD_FORMAT_UNSIGNED_INT32 || array->Format == CU_AD_FORMAT_SIGNED_INT32 ||
             array->Format == CU_AD_FORMAT_FLOAT) {
    channel = 4;
  }
  out.bytes = channel * array->NumChannels * array->Width * std::max<uint64_t>(array->Height, 1);
  if constexpr (requires { array->Depth; }) out.bytes *= std::max<uint64_t>(array->Depth, 1);
}

// The runtime loads the program's own kernels with this call, outside any runtime call. It alone passes the wrapper
// that nvcc puts around a fat binary.
inline void LibraryImage(Arguments& out, bool returned, const void* code) {
  constexpr uint32_t kFatBinaryWrapperMagic = 0x466243b1;  // FATBINC_MAGIC in the toolkit's fatbinary_section.h
  if (returned) out.implicit = std::memcmp(code, &kFatBinaryWrapperMagic, sizeof kFatBinaryWrapperMagic) == 0;
}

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
    } else if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      Assign(out.handle, value.programmaticEvent.event);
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

template <typename Node>
void KernelNode(Arguments& out, bool returned, const Node* node) {
  if (returned || node == nullptr) return;
  Shape(out, returned, {node->gridDimX, node->gridDimY, node->gridDimZ},
        {node->blockDimX, node->blockDimY, node->blockDimZ}, node->sharedMemBytes);
  Assign(out.function, node->func);
  if constexpr (requires { node->kern; }) {
    if (node->func == nullptr) Assign(out.function, node->kern);
  }
  Assign(out.parameters, node->kernelParams);
  Assign(out.extra, node->extra);
}

}  // namespace culprit::shim
