// The stand-in driver's state, and the shape of its functions.
#pragma once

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

  void Clear() {
    while (!live_.empty()) Destroy(*live_.begin());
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
  Graph graph;
};

struct Stream {
  [[nodiscard]] bool Capturing() const { return capture != nullptr && !capture->ended; }

  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  std::shared_ptr<Capture> capture;
};

struct Event {
  std::vector<Point> points;
  std::shared_ptr<Capture> capture;
};

struct Allocation {
  enum Kind : uint8_t { kDevice, kPinned, kRegistered };
  size_t bytes = 0;
  Kind kind = kDevice;
};

struct Driver {
  Stream* FindStream(CUstream handle);
  CUresult Submit(CUstream handle, Work work);
  CUresult Drain(CUstream handle);
  CUresult DrainDevice() { return gpu.Wait(*lock, gpu.Ends(nullptr)); }

  // For a call that is not allowed during a capture, unless the thread's mode is relaxed.
  CUresult ForbidCapture();

  Gpu gpu;
  Stream legacy{gpu.legacy};
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Graph> graphs;
  std::map<CUdeviceptr, Allocation> allocations;
  std::set<int> modules;
  std::vector<std::shared_ptr<Capture>> captures;
  uint64_t last_capture = 0;
  static inline thread_local Gpu::Lock* lock = nullptr;
};

inline constexpr size_t kDeviceBytes = size_t{16} << 30;

enum class Needs : uint8_t { kDriver, kContext };

CUresult Locked(Needs needs, const std::function<CUresult(Driver&)>& body);
void Log(const char* message);
void NotifyResource(CUpti_CallbackId id, void* descriptor);

template <typename Body>
[[gnu::always_inline]] inline CUresult Call(const Function& function, Needs needs, const void* parameters, Body body) {
  return Reported(function, parameters, [&] { return Locked(needs, body); });
}

template <typename Parameters, typename Body>
[[gnu::always_inline]] inline CUresult Call(const Function& function, const Parameters& parameters, Body body) {
  return Call(function, Needs::kContext, &parameters, body);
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
#define QUERY(name, needs) NAMED(name), Needs::needs, nullptr
