#include "shim/record/kernels.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "shim/driver/driver.h"
#include "shim/protocol/addresses.h"
#include "shim/protocol/argument_key.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxNameBytes = size_t{32} << 10;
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

KernelArguments::KernelArguments(const Kernel& kernel, const Arguments& launch)
    : kernel_(kernel),
      pointers_(reinterpret_cast<const char* const*>(launch.parameters)),
      count_(kernel.parameters.size()) {
  if (pointers_ == nullptr && launch.extra != 0) packed_ = PackedParameters(launch.extra);
}

[[gnu::hot]] std::span<const uint64_t> KernelArguments::Next() {
  size_t used = 0;
  const auto add = [&](uint64_t position, uint64_t value) {
    numbers_[used++] = position;
    numbers_[used++] = value;
  };
  for (; index_ < count_ && used < numbers_.size(); ++index_) {
    const size_t size = kernel_.parameters[index_].size;
    const size_t start = kernel_.parameters[index_].offset;
    const char* data = pointers_ != nullptr             ? pointers_[index_]
                       : start + size <= packed_.size() ? &packed_[start]
                                                        : nullptr;
    if (data == nullptr) {
      count_ = index_;
      break;
    }
    if (size <= kWordBytes) {
      add(protocol::KeyOfArgument(index_), ReadSmall(data, size));
      continue;
    }
    for (size_t at = std::exchange(offset_, 0); at + kWordBytes <= size; at += kWordsAtOnce * kWordBytes) {
      if (used + 2 * kWordsAtOnce > numbers_.size()) {
        offset_ = at;
        return {numbers_.data(), used};
      }
      for (uint32_t found = FindAddresses(data + at, (size - at) / kWordBytes); found != 0; found &= found - 1) {
        const size_t place = at + kWordBytes * static_cast<size_t>(std::countr_zero(found));
        add(protocol::KeyInStruct(index_, place), ReadSmall(data + place, kWordBytes));
      }
    }
  }
  return {numbers_.data(), used};
}

const Kernel* Kernels::Learn(uint64_t handle, const char* name) {
  const RelaxedCapture relaxed;
  // Each of the two kinds of handle is refused by the other's functions.
  const char* own_name = nullptr;
  const bool is_kernel = driver.kernel_name(&own_name, handle) == CUDA_SUCCESS;
  if (!is_kernel) driver.function_name(&own_name, handle);
  if (own_name != nullptr) name = own_name;
  if (name == nullptr) return nullptr;

  Kernel kernel;
  const auto& parameter = is_kernel ? driver.kernel_parameter : driver.function_parameter;
  for (size_t offset = 0, size = 0; parameter(handle, kernel.parameters.size(), &offset, &size) == CUDA_SUCCESS;) {
    kernel.parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
  }
  const Kernel* interned = Intern(name, std::move(kernel));
  const std::lock_guard lock(mutex_);
  by_handle_.SetObject(handle, interned);
  return interned;
}

const Kernel* Kernels::Intern(std::string_view name, Kernel kernel) {
  const std::lock_guard lock(mutex_);
  kernel.name_hash = NameHash(name);
  kernel.triggers_dependents = triggering_.Find(kernel.name_hash) != 0;
  uint64_t signature = MixHash(kernel.name_hash, kernel.triggers_dependents ? 1 : 0);
  for (const auto [offset, size] : kernel.parameters) signature = MixHash(signature, uint64_t{offset} << 32 | size);
  if (const auto* known = by_signature_.FindObject<const Kernel>(signature | 1)) return known;
  kernel.id = ++last_id_;
  if (name.size() > kMaxNameBytes) definitions_.NoteLimit(wire::Limit::kCodeName);
  name = name.substr(0, kMaxNameBytes);
  kernel.name = name;
  definitions_.Write(wire::Record::kKernel, name.size(), [&](Encoder& out) {
    out.Number(wire::Kernel::kId, kernel.id);
    out.Text(wire::Kernel::kName, name);
  });
  const auto* kept = new Kernel(std::move(kernel));
  by_signature_.SetObject(signature | 1, kept);
  return kept;
}

bool Kernels::NoteUse(uint64_t key) {
  const std::lock_guard lock(mutex_);
  used_.Set(key, 1);
  return true;
}

void Kernels::OnModuleLoaded(const DeviceCode& code) {
  const std::lock_guard lock(mutex_);
  for (const std::string_view name : code.triggering_kernels) triggering_.Set(NameHash(name), 1);
  if (version_written_ || code.toolkit_version.empty()) return;
  version_written_ = definitions_.Write(
      wire::Record::kSources, 0, [&](Encoder& out) { out.Text(wire::Sources::kToolkitVersion, code.toolkit_version); });
}

void Kernels::ForgetHandles() {
  const std::lock_guard lock(mutex_);
  by_handle_.Clear();
  used_.Clear();
}

void WriteLaunchLimits(uint64_t handle, Encoder& out) {
  const RelaxedCapture relaxed;
  uint64_t function = 0;
  if (driver.kernel_function(&function, handle) != CUDA_SUCCESS) function = handle;
  const auto write = [&](uint32_t field, CUfunction_attribute attribute) {
    int value = 0;
    if (driver.function_attribute(&value, attribute, function) == CUDA_SUCCESS) {
      out.Always(field, static_cast<uint32_t>(value));
    }
  };
  write(wire::LaunchLimits::kRegisters, CU_FUNC_ATTRIBUTE_NUM_REGS);
  write(wire::LaunchLimits::kMaxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  write(wire::LaunchLimits::kStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  write(wire::LaunchLimits::kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
}

}  // namespace culprit::shim
