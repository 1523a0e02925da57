// What functions.table names for arguments that one expression cannot read: here, those of objects.
#pragma once

#include <cupti.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <type_traits>

#include "shim/api/api.h"

namespace culprit::shim {

using wire::NodeKind;

template <typename Value>
void Assign(uint64_t& field, Value value) {
  if constexpr (std::is_pointer_v<Value>) {
    field = reinterpret_cast<uintptr_t>(value);
  } else {
    field = static_cast<uint64_t>(value);
  }
}

template <typename Value>
uint64_t AsNumber(Value value) {
  uint64_t number = 0;
  Assign(number, value);
  return number;
}

template <typename Field, typename Value>
void Assign(Field& field, Value value) {
  field = static_cast<Field>(value);
}

template <typename Value>
void Output(Arguments& out, bool returned, const Value* handle) {
  if (returned && handle != nullptr) Assign(out.handle, *handle);
}

template <typename Address, typename Size>
void Global(Arguments& out, bool returned, const Address* address, const Size* bytes) {
  Output(out, returned, address);
  if (returned && bytes != nullptr) out.bytes = *bytes;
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

}  // namespace culprit::shim
