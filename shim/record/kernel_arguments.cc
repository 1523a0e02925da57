#include "shim/record/kernel_arguments.h"

#include <cuda.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "shim/protocol/addresses.h"
#include "shim/protocol/argument_key.h"

namespace culprit::shim {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kWordsAtOnce = 32;

std::string_view PackedParameters(uint64_t extra) {
  const char* buffer = nullptr;
  size_t size = 0;
  for (auto* const* option = reinterpret_cast<void* const*>(extra); *option != CU_LAUNCH_PARAM_END; option += 2) {
    if (*option == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(option[1]);
    if (*option == CU_LAUNCH_PARAM_BUFFER_SIZE && option[1] != nullptr) size = *static_cast<const size_t*>(option[1]);
  }
  return {buffer, buffer != nullptr ? size : 0};
}

// The usual sizes need no call.
uint64_t ReadSmall(const char* data, size_t size) {
  uint64_t word = 0;
  if (size == 8) {
    std::memcpy(&word, data, 8);
  } else if (size == 4) {
    std::memcpy(&word, data, 4);
  } else {
    for (size_t i = 0; i < size; ++i) word |= uint64_t{static_cast<uint8_t>(data[i])} << 8 * i;
  }
  return word;
}

// A bit for each of the first words. A branch for each could not be predicted.
uint32_t FindAddresses(const char* data, size_t words) {
  uint32_t found = 0;
  for (size_t i = std::min(words, kWordsAtOnce); i-- > 0;)
    found = 2 * found + (protocol::MayBeAddress(ReadSmall(data + i * kWordBytes, kWordBytes)) ? 1 : 0);
  return found;
}

}  // namespace

KernelArguments::KernelArguments(const Kernel* kernel, const Arguments& launch)
    : pointers_(reinterpret_cast<const char* const*>(launch.parameters)) {
  if (kernel == nullptr) return;
  parameters_ = kernel->parameters;
  if (pointers_ == nullptr && launch.extra != 0) packed_ = PackedParameters(launch.extra);
}

[[gnu::hot]] void KernelArguments::WriteSome(Encoder& out) {
  const char* const last_start = out.cursor() + kMostBytes - 2 * kWordsAtOnce * Encoder::kMaxNumberBytes;
  for (; !AtEnd() && out.cursor() <= last_start; ++index_) {
    const size_t size = parameters_[index_].size;
    const size_t start = parameters_[index_].offset;
    const char* data = pointers_ != nullptr             ? pointers_[index_]
                       : start + size <= packed_.size() ? &packed_[start]
                                                        : nullptr;
    if (data == nullptr) {
      parameters_ = parameters_.first(index_);
      break;
    }
    if (size <= kWordBytes) {
      out.Varint<1>(protocol::KeyOfArgument(index_));
      out.Varint(ReadSmall(data, size));
      continue;
    }
    for (size_t at = std::exchange(offset_, 0); at + kWordBytes <= size; at += kWordsAtOnce * kWordBytes) {
      if (out.cursor() > last_start) {
        offset_ = at;
        return;
      }
      for (uint32_t found = FindAddresses(data + at, (size - at) / kWordBytes); found != 0; found &= found - 1) {
        const size_t place = at + kWordBytes * static_cast<size_t>(std::countr_zero(found));
        out.Varint<4>(protocol::KeyInStruct(index_, place));
        out.Varint<7>(ReadSmall(data + place, kWordBytes));
      }
    }
  }
}

}  // namespace culprit::shim
