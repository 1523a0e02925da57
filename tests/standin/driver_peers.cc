// Peer access, and copies between the devices.
#include <algorithm>
#include <iterator>

#include "tests/standin/driver.h"

namespace standin {
namespace {

CUresult CheckPeerCopy(const Driver& driver, CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                       CUcontext from_context, size_t bytes) {
  if (to_context == nullptr || from_context == nullptr) return CUDA_ERROR_INVALID_DEVICE;
  return driver.Holds(to, bytes, true) && driver.Holds(from, bytes, true) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

extern "C" {

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return Call(WITH_DRIVER(cuDeviceCanAccessPeer, can, device, peer), [&](Driver& driver) {
    return driver.HasDevice(device) && driver.HasDevice(peer) ? Answer(can, device != peer) : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return Call(WITH(cuCtxEnablePeerAccess, peer, flags), [&](Driver& driver) {
    if (peer == nullptr || peer == CurrentContext()) return CUDA_ERROR_INVALID_DEVICE;
    const bool added = driver.Current().peers.insert(driver.Ordinal(peer)).second;
    return added ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return Call(WITH(cuCtxDisablePeerAccess, peer), [&](Driver& driver) {
    if (peer == nullptr) return CUDA_ERROR_INVALID_DEVICE;
    return driver.Current().peers.erase(driver.Ordinal(peer)) != 0 ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
  });
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes) {
  return Call(WITH(cuMemcpyPeer, to, to_context, from, from_context, bytes), [&](Driver& driver) {
    if (const CUresult refused = CheckPeerCopy(driver, to, to_context, from, from_context, bytes)) return refused;
    const std::shared_ptr<Queue>& own = driver.Current().legacy.queue;
    const std::array ends = {driver.devices.at(driver.Ordinal(to_context)).legacy.queue,
                             driver.devices.at(driver.Ordinal(from_context)).legacy.queue};
    Work copy;
    for (const auto& queue : ends) std::ranges::copy(driver.gpus.Ends(*queue), std::back_inserter(copy.after));
    driver.gpus.Enqueue(own, std::move(copy));
    for (const auto& queue : ends) driver.gpus.Enqueue(queue, {.after = {{own, own->issued}}});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream) {
  return Call(WITH(cuMemcpyPeerAsync, to, to_context, from, from_context, bytes, stream), [&](Driver& driver) {
    const CUresult refused = CheckPeerCopy(driver, to, to_context, from, from_context, bytes);
    return refused != CUDA_SUCCESS ? refused : driver.Submit(stream, {});
  });
}
}

}  // namespace standin
