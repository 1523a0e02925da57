// The stand-in driver's state, and the shape of its functions.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "tests/standin/gpu.h"
#include "tests/standin/standin.h"
#include "tests/standin/tools_hook.h"

namespace standin {

// Hands out the address that was released last.
template <typename Object>
class Handles {
 public:
  template <typename Handle>
  Object& Create(Handle* handle) {
    if (spare_.empty()) spare_.push_back(&objects_.emplace_back());
    Object* object = spare_.back();
    spare_.pop_back();
    live_.insert(object);
    *handle = reinterpret_cast<Handle>(object);
    return *object = Object{};
  }

  Object* Find(void* handle) const {
    return live_.contains(static_cast<Object*>(handle)) ? static_cast<Object*>(handle) : nullptr;
  }

  CUresult Destroy(void* handle) {
    if (live_.erase(static_cast<Object*>(handle)) == 0) return CUDA_ERROR_INVALID_HANDLE;
    spare_.push_back(static_cast<Object*>(handle));
    return CUDA_SUCCESS;
  }

  void DestroyAllOf(int device) {
    for (Object* object : std::set(live_)) {
      if (object->Device() == device) Destroy(object);
    }
  }

 private:
  std::list<Object> objects_;
  std::set<Object*> live_;
  std::vector<Object*> spare_;
};

// Replayed in the order of capture, which is one of the orders that the real graph allows.
using Graph = std::vector<Work>;

struct Capture {
  uint64_t id = 0;
  bool invalidated = false;
  bool ended = false;
  CUgraph graph = nullptr;
  bool own_graph = true;
};

struct Stream {
  [[nodiscard]] bool Capturing() const { return capture != nullptr && !capture->ended; }
  [[nodiscard]] int Device() const { return queue->device; }

  std::unique_ptr<LaunchDescriptor> descriptor = std::make_unique<LaunchDescriptor>();
  Moat moat{};
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  std::shared_ptr<Capture> capture;
};

struct Event {
  [[nodiscard]] int Device() const { return device; }

  int device = 0;
  std::vector<Point> points;
  std::shared_ptr<Capture> capture;
};

inline constexpr size_t kDeviceBytes = size_t{16} << 30;

struct Allocation {
  enum Kind : uint8_t { kDevice, kPooled, kPinned, kRegistered };
  [[nodiscard]] bool OnDevice() const { return kind == kDevice || kind == kPooled; }

  size_t bytes = 0;
  Kind kind = kDevice;
  int device = 0;  // whose context made it
};

// Memory that was freed in stream order, and that the pool has not given back yet.
struct SpareBlock {
  CUdeviceptr address = 0;
  Point freed;
};

// A device, with its primary context. Its address is the context's handle.
struct Device {
  Stream legacy;
  std::atomic<bool> destroyed = false;  // by a reset, until it is retained again
  size_t free_bytes = kDeviceBytes;
  std::multimap<size_t, SpareBlock> spare_blocks;  // by size
  std::set<int> modules;
  std::set<int> peers;
};

struct Driver {
  Driver();

  CUcontext Context(int device) { return reinterpret_cast<CUcontext>(&devices.at(device)); }
  [[nodiscard]] int Ordinal(CUcontext context) const {
    return static_cast<int>(reinterpret_cast<const Device*>(context) - devices.data());
  }
  [[nodiscard]] int CurrentOrdinal() const { return Ordinal(CurrentContext()); }
  Device& Current() { return devices.at(CurrentOrdinal()); }
  [[nodiscard]] bool HasDevice(int device) const { return device >= 0 && std::cmp_less(device, devices.size()); }

  Stream& CreateStream(CUstream* handle);
  Stream* FindStream(CUstream handle);
  CUresult Submit(CUstream handle, Work work);
  CUresult Drain(CUstream handle);
  CUresult DrainDevice(int device) { return gpus.Wait(*lock, device, gpus.Ends(device)); }
  CUresult DrainDevice() { return DrainDevice(CurrentOrdinal()); }

  // For a call that is not allowed during a capture, unless the thread's mode is relaxed.
  CUresult ForbidCapture();

  CUresult Allocate(CUdeviceptr* address, Allocation allocation);
  void Unmap(CUdeviceptr address, const Allocation& allocation);
  [[nodiscard]] bool Holds(CUdeviceptr address, size_t bytes, bool on_device) const;

  // Gives back the spare blocks whose frees the GPU has reached, as a pool does at a sync.
  void TrimPool(int device);

  Gpus gpus;
  std::vector<Device> devices;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Graph> graphs;
  std::map<CUdeviceptr, Allocation> allocations;
  std::vector<std::shared_ptr<Capture>> captures;
  uint64_t last_capture = 0;
  static inline thread_local Gpus::Lock* lock = nullptr;
};

enum class Needs : uint8_t { kDriver, kContext };

CUresult Locked(Needs needs, const std::function<CUresult(Driver&)>& body);
void Log(const char* message);
void NotifyResource(CUpti_CallbackId id, CUcontext context, void* descriptor);

template <typename Body>
[[gnu::always_inline]] inline CUresult Call(const Function& function, Needs needs, const void* parameters, Body body) {
  return Reported(function, parameters, [&] { return Locked(needs, body); });
}

template <typename Parameters, typename Body>
[[gnu::always_inline]] inline CUresult Call(const Function& function, const Parameters& parameters, Body body) {
  return Call(function, Needs::kContext, &parameters, body);
}

template <typename Parameters, typename Body>
[[gnu::always_inline]] inline CUresult Call(const Function& function, const Parameters& parameters, Needs needs,
                                            Body body) {
  return Call(function, needs, &parameters, body);
}

template <typename Value, typename Given>
CUresult Answer(Value* out, Given value) {
  if (out == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = static_cast<Value>(value);
  return CUDA_SUCCESS;
}

}  // namespace standin

#define NAMED(name, ...) \
  { CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name, __VA_ARGS__ }
#define WITH(name, ...) \
  NAMED(name), name##_params { __VA_ARGS__ }
#define WITH_DRIVER(name, ...) WITH(name, __VA_ARGS__), Needs::kDriver
#define QUERY(name, needs) NAMED(name), Needs::needs, nullptr
