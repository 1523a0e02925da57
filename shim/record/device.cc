#include "shim/record/device.h"

#include <array>

#include "shim/driver/driver.h"

namespace culprit::shim {

void DescribeContext(Context& context, Definitions& definitions) {
  const RelaxedCapture relaxed;
  CUdevice device = 0;
  if (driver.context_device(&device) != CUDA_SUCCESS || context.described.exchange(true)) return;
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
