// Stream-ordered allocation from each device's default pool. No call here waits.
#include "tests/standin/driver.h"

namespace standin {

void Driver::TrimPool(int device) {
  std::erase_if(devices.at(device).spare_blocks, [&](const auto& entry) {
    const auto& [bytes, block] = entry;
    if (!gpus.Reached({block.freed})) return false;
    Unmap(block.address, {bytes, Allocation::kPooled, device});
    return true;
  });
}

extern "C" {

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream handle) {
  return Call(WITH(cuMemAllocAsync, address, bytes, handle), [&](Driver& driver) {
    const Stream* stream = driver.FindStream(handle);
    if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    if (address == nullptr || bytes == 0) return Answer(address, 0);
    const Allocation allocation{bytes, Allocation::kPooled, stream->Device()};
    auto& spare = driver.devices.at(allocation.device).spare_blocks;
    for (auto [entry, end] = spare.equal_range(bytes); entry != end && !stream->Capturing(); ++entry) {
      const SpareBlock block = entry->second;
      if (block.freed.queue != stream->queue && !driver.gpus.Reached({block.freed})) continue;
      spare.erase(entry);
      driver.allocations[block.address] = allocation;
      return Answer(address, block.address);
    }
    if (bytes > driver.devices.at(allocation.device).free_bytes) driver.TrimPool(allocation.device);
    return driver.Allocate(address, allocation);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return Call(WITH(cuMemFreeAsync, address, handle), [&](Driver& driver) {
    const Stream* stream = driver.FindStream(handle);
    if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    const auto found = driver.allocations.find(address);
    if (found == driver.allocations.end() || !found->second.OnDevice()) return CUDA_ERROR_INVALID_VALUE;
    const Allocation allocation = driver.allocations.extract(found).mapped();
    if (stream->Capturing()) return CUDA_SUCCESS;  // the graph keeps the address
    driver.gpus.Enqueue(stream->queue, {});
    const SpareBlock block{address, {stream->queue, stream->queue->issued}};
    driver.devices.at(allocation.device).spare_blocks.emplace(allocation.bytes, block);
    return CUDA_SUCCESS;
  });
}
}

}  // namespace standin
