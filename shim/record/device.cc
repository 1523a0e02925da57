#include "shim/record/device.h"

#include <array>

#include "shim/driver/driver.h"

namespace culprit::shim {

namespace {

// After a reset the primary context stays current, and cuCtxGetDevice still answers for it.
bool IsDestroyed(CUcontext context) {
  unsigned version = 0;
  const CUresult result = driver.context_version(context, &version);
  return result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

// Null unless the stream is a green context's.
CUcontext PrimaryOf(CUstream stream) {
  CUcontext primary = nullptr;
  void* green = nullptr;
  driver.stream_contexts(stream, &primary, &green);
  return green != nullptr ? primary : nullptr;
}

}  // namespace

uint64_t BytesFrom(uint64_t address) {
  const RelaxedCapture relaxed;
  CUdeviceptr base = 0;
  size_t bytes = 0;
  return driver.address_range(&base, &bytes, address) == CUDA_SUCCESS ? base + bytes - address : 0;
}

void DescribeContext(Context& context, CUstream member, Streams& streams, Definitions& definitions) {
  const RelaxedCapture relaxed;
  // A green context cannot be made current before the program has converted it, which it need never do.
  auto* const parent = member != nullptr ? PrimaryOf(member) : nullptr;
  auto* const usable = parent != nullptr ? parent : context.handle;
  if (IsDestroyed(usable)) return;
  const PushedContext pushed(usable);
  CUdevice device = 0;
  if (driver.context_device(&device) != CUDA_SUCCESS || context.described.exchange(true)) return;
  Context* const primary = streams.FindContext(parent != nullptr ? parent : PrimaryOf(CU_STREAM_LEGACY));
  context.primary = primary;
  if (primary != nullptr) streams.NoteGreenContext();  // it may have been made before CUPTI was attached
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.device_attribute(&value, which, device);
    return static_cast<uint32_t>(value);
  };
  std::array<char, 256> name{};
  std::array<char, 32> bus_id{};
  size_t memory = 0;
  driver.device_name(name.data(), name.size() - 1, device);
  driver.device_bus_id(bus_id.data(), bus_id.size() - 1, device);
  driver.device_memory(&memory, device);
  const uint32_t capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const std::array shape = {
      attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),  attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
      attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),  attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
      attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y), attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)};
  const uint32_t threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  const uint32_t registers = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  const uint32_t shared = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);

  definitions.Write(wire::Record::kContext, name.size() + bus_id.size(), [&](Encoder& out) {
    out.Number(wire::Context::kId, context.id);
    out.Number(wire::Context::kPrimary, primary != nullptr ? primary->id : 0);
    out.Message(wire::Context::kDevice, [&] {
      out.Number(wire::Device::kOrdinal, device);
      out.Text(wire::Device::kName, name.data());
      out.Text(wire::Device::kPciBusId, bus_id.data());
      out.Number(wire::Device::kCapability, capability);
      out.Number(wire::Device::kMemoryBytes, memory);
      out.Number(wire::Device::kMaxThreads, threads);
      out.Packed(wire::Device::kMaxShape, shape);
      out.Number(wire::Device::kRegistersPerBlock, registers);
      out.Number(wire::Device::kMaxSharedBytes, shared);
    });
  });
}

}  // namespace culprit::shim
