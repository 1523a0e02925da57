#include "shim/record/kernels.h"

#include <functional>
#include <utility>

#include "shim/driver/driver.h"
#include "shim/protocol/argument_key.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxNameBytes = size_t{32} << 10;

}  // namespace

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
  Namesakes& namesakes = namesakes_[kept->name_hash];
  namesakes.kernels.push_back(kept);
  if (namesakes.unread) WriteUnreadWords(*kept, *namesakes.unread);
  if (namesakes.launches) WriteLauncher(*kept);
  return kept;
}

void Kernels::WriteLauncher(const Kernel& kernel) {
  definitions_.Write(wire::Record::kGpuLauncher, 0,
                     [&](Encoder& out) { out.Number(wire::GpuLauncher::kKernel, kernel.id); });
}

void Kernels::WriteUnreadWords(const Kernel& kernel, const UnreadArguments& unread) {
  if (kernel.parameters.empty()) return;
  const uint32_t bytes = kernel.parameters.back().end();
  std::vector<uint64_t> keys;
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    const auto [offset, size] = kernel.parameters[index];
    for (uint32_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
      if (unread.SplitsWord(offset + at, bytes))
        keys.push_back(size == sizeof(uint64_t) ? protocol::KeyOfArgument(index) : protocol::KeyInStruct(index, at));
    }
  }
  definitions_.Write(wire::Record::kUnreadWords, keys.size() * Encoder::kMaxNumberBytes, [&](Encoder& out) {
    out.Number(wire::UnreadWords::kKernel, kernel.id);
    out.Packed(wire::UnreadWords::kKeys, keys);
  });
}

bool Kernels::NoteUse(uint64_t key) {
  const std::lock_guard lock(mutex_);
  used_.Set(key, 1);
  return true;
}

void Kernels::NoteLaunch(uint64_t function, uint32_t context, const Kernel& kernel, uint64_t handle) {
  const uint64_t key = KeyOf(function, true, context);
  const std::lock_guard lock(mutex_);
  launched_handles_.Set(key, handle);
  launched_.SetObject(key, &kernel);
}

void Kernels::OnModuleLoaded(const DeviceCode& code) {
  const std::lock_guard lock(mutex_);
  for (const std::string_view name : code.triggering_kernels) triggering_.Set(NameHash(name), 1);
  for (const auto& [name, more] : code.unread_arguments) {
    auto& [unread, launches, kernels] = namesakes_[NameHash(name)];
    if (!unread) {
      unread = more;
    } else if (!unread->Intersect(more)) {
      continue;
    }
    for (const Kernel* kernel : kernels) WriteUnreadWords(*kernel, *unread);
  }
  for (const std::string_view name : code.launching_kernels) {
    auto& [unread, launches, kernels] = namesakes_[NameHash(name)];
    if (std::exchange(launches, true)) continue;
    for (const Kernel* kernel : kernels) WriteLauncher(*kernel);
  }
  if (code.launches_kernels && code.launching_kernels.empty())
    definitions_.Write(wire::Record::kSources, 0, [](Encoder& out) { out.Number(wire::Sources::kGpuLaunches, true); });
  if (version_written_ || code.toolkit_version.empty()) return;
  version_written_ = definitions_.Write(
      wire::Record::kSources, 0, [&](Encoder& out) { out.Text(wire::Sources::kToolkitVersion, code.toolkit_version); });
}

void Kernels::ForgetHandles() {
  ForgetLaunches();
  const std::lock_guard lock(mutex_);
  by_handle_.Clear();
  used_.Clear();
}

void Kernels::ForgetLaunches() {
  const std::lock_guard lock(mutex_);
  launched_.Clear();
  launched_handles_.Clear();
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
