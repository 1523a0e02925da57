// Allocations, copies and memsets. No bytes are moved, and the host cannot read device memory.
#include <sys/mman.h>

#include <atomic>

#include "tests/standin/driver.h"

namespace standin {
namespace {

constexpr size_t kStagingBytes = size_t{2} << 20;  // a pageable upload of up to this much does not wait

std::atomic<void (*)()> before_next_write = nullptr;

CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

CUresult AllocateNow(Driver& driver, CUdeviceptr* address, size_t bytes, Allocation::Kind kind) {
  if (address == nullptr || bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult refused = driver.ForbidCapture()) return refused;
  return driver.Allocate(address, {bytes, kind, driver.CurrentOrdinal()});
}

CUresult Free(Driver& driver, CUdeviceptr address, bool on_device) {
  const auto found = driver.allocations.find(address);
  if (found == driver.allocations.end()) return CUDA_ERROR_INVALID_VALUE;
  const Allocation allocation = found->second;
  if (allocation.OnDevice() != on_device || allocation.kind == Allocation::kRegistered) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult refused = driver.ForbidCapture()) return refused;
  if (allocation.kind != Allocation::kPooled) {
    if (const CUresult fault = driver.DrainDevice(allocation.device)) return fault;
  }
  if (driver.allocations.erase(address) == 0) return CUDA_ERROR_INVALID_VALUE;
  driver.Unmap(address, allocation);
  return CUDA_SUCCESS;
}

CUresult Transfer(Driver& driver, CUdeviceptr device, size_t bytes, CUstream stream, bool waits,
                  bool by_kernel = false) {
  if (bytes == 0) return CUDA_SUCCESS;
  if (!driver.Holds(device, bytes, true)) {
    Log("The range is not inside one device allocation");
    return CUDA_ERROR_INVALID_VALUE;
  }
  Work work;
  if (const Stream* found = driver.FindStream(stream); by_kernel && found != nullptr && !found->Capturing())
    work.semaphore = found->descriptor->Describe();
  const CUresult result = driver.Submit(stream, std::move(work));
  return result == CUDA_SUCCESS && waits ? driver.Drain(stream) : result;
}

}  // namespace

CUresult Driver::Allocate(CUdeviceptr* address, Allocation allocation) {
  size_t& free_bytes = devices.at(allocation.device).free_bytes;
  if (allocation.bytes > free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  if (allocation.OnDevice()) free_bytes -= allocation.bytes;
  const int access = allocation.OnDevice() ? PROT_NONE : PROT_READ | PROT_WRITE;
  *address = Address(mmap(nullptr, allocation.bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  allocations[*address] = allocation;
  return CUDA_SUCCESS;
}

void Driver::Unmap(CUdeviceptr address, const Allocation& allocation) {
  munmap(reinterpret_cast<void*>(address), allocation.bytes);
  if (allocation.OnDevice()) devices.at(allocation.device).free_bytes += allocation.bytes;
}

bool Driver::Holds(CUdeviceptr address, size_t bytes, bool on_device) const {
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return false;
  const auto& [start, allocation] = *--found;
  return address + bytes <= start + allocation.bytes && allocation.OnDevice() == on_device;
}

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return Call(WITH(cuMemAlloc_v2, address, bytes),
              [&](Driver& driver) { return AllocateNow(driver, address, bytes, Allocation::kDevice); });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return Call(WITH(cuMemFree_v2, address), [&](Driver& driver) { return Free(driver, address, true); });
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) {
  return Call(WITH(cuMemAllocHost_v2, pointer, bytes), [&](Driver& driver) {
    return AllocateNow(driver, reinterpret_cast<CUdeviceptr*>(pointer), bytes, Allocation::kPinned);
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return Call(WITH(cuMemFreeHost, pointer), [&](Driver& driver) { return Free(driver, Address(pointer), false); });
}

CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  return Call(WITH(cuMemHostRegister_v2, pointer, bytes, flags), [&](Driver& driver) {
    if (const CUresult refused = driver.ForbidCapture()) return refused;
    if (driver.Holds(Address(pointer), 1, false)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    driver.allocations[Address(pointer)] = {bytes, Allocation::kRegistered, driver.CurrentOrdinal()};
    return CUDA_SUCCESS;
  });
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
  return Call(WITH(cuMemHostGetDevicePointer_v2, address, pointer, flags), [&](Driver& driver) {
    return driver.Holds(Address(pointer), 1, false) ? Answer(address, Address(pointer)) : CUDA_ERROR_INVALID_VALUE;
  });
}

// Only the memory's type.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers, CUdeviceptr address) {
  return Call(WITH(cuPointerGetAttributes, count, attributes, answers, address), [&](Driver& driver) {
    const unsigned other = driver.Holds(address, 1, true) ? CU_MEMORYTYPE_DEVICE : 0;
    return Answer(static_cast<unsigned*>(*answers),
                  driver.Holds(address, 1, false) ? unsigned{CU_MEMORYTYPE_HOST} : other);
  });
}

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return Call(WITH(cuMemGetInfo_v2, free, total), [&](Driver& driver) {
    *total = kDeviceBytes;
    return Answer(free, driver.Current().free_bytes);
  });
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return Call(WITH(cuMemcpyHtoD_v2, to, from, bytes),
              [&](Driver& driver) { return Transfer(driver, to, bytes, nullptr, true); });
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return Call(WITH(cuMemcpyDtoH_v2, to, from, bytes),
              [&](Driver& driver) { return Transfer(driver, from, bytes, nullptr, true); });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Call(WITH(cuMemcpyHtoDAsync_v2, to, from, bytes, stream), [&](Driver& driver) {
    return Transfer(driver, to, bytes, stream, bytes > kStagingBytes && !driver.Holds(Address(from), bytes, false));
  });
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Call(WITH(cuMemcpyDtoHAsync_v2, to, from, bytes, stream), [&](Driver& driver) {
    return Transfer(driver, from, bytes, stream, !driver.Holds(Address(to), bytes, false));
  });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Call(WITH(cuMemcpyDtoDAsync_v2, to, from, bytes, stream), [&](Driver& driver) {
    if (!driver.Holds(from, bytes, true)) return CUDA_ERROR_INVALID_VALUE;
    return Transfer(driver, to, bytes, stream, false, /*by_kernel=*/true);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return Call(WITH(cuMemsetD8Async, to, value, bytes, stream),
              [&](Driver& driver) { return Transfer(driver, to, bytes, stream, false); });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return Call(WITH(cuMemsetD32Async, to, value, count, stream), [&](Driver& driver) {
    if (!driver.Holds(to, count * sizeof value, false))
      return Transfer(driver, to, count * sizeof value, stream, false);
    const auto write = [=] {
      for (size_t i = 0; i < count; ++i) __atomic_store_n(reinterpret_cast<unsigned*>(to) + i, value, __ATOMIC_RELEASE);
    };
    return driver.Submit(stream, {.effect = write});
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return Call(WITH(cuMemGetAddressRange_v2, base, bytes, address), [&](Driver& driver) {
    if (!driver.Holds(address, 1, true)) return CUDA_ERROR_NOT_FOUND;
    const auto& [start, allocation] = *std::prev(driver.allocations.upper_bound(address));
    Answer(base, start);
    return Answer(bytes, allocation.bytes);
  });
}

void StandinBeforeNextWrite(void (*action)()) { before_next_write = action; }

CUresult cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  if (auto* const action = before_next_write.exchange(nullptr)) action();
  return Call(WITH(cuStreamWriteValue64_v2, stream, address, value, flags), [&](Driver& driver) {
    if (!driver.Holds(address, sizeof value, false)) return CUDA_ERROR_INVALID_VALUE;
    const auto write = [=] { __atomic_store_n(reinterpret_cast<cuuint64_t*>(address), value, __ATOMIC_RELEASE); };
    return driver.Submit(stream, {.effect = write, .stream_write = true});
  });
}
}

}  // namespace standin
