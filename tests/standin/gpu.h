// The stand-in's devices: streams whose work takes time, and is done by one thread of the driver.
#pragma once

#include <cuda.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tests/standin/undocumented.h"

namespace standin {

inline constexpr int kMostDevices = 2;

struct Queue;

// A point in a queue: it is reached once that much of its work is done.
struct Point {
  std::shared_ptr<const Queue> queue;
  uint64_t count = 0;
};

struct Work {
  std::chrono::microseconds duration{0};
  CUresult fault = CUDA_SUCCESS;
  std::function<void()> effect;
  bool on_host = false;  // the effect is the program's own code
  std::vector<Point> after;
  bool stream_write = false;  // which a graph that the GPU launches may not hold
  const Kernel* kernel = nullptr;
  Semaphore semaphore;
};

struct Queue {
  int device = 0;
  bool legacy = false;
  bool blocking = true;
  std::deque<Work> pending;
  uint64_t issued = 0;
  uint64_t done = 0;
  std::optional<std::chrono::steady_clock::time_point> front_ends;
};

// Callers hold `mutex`.
class Gpus {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Gpus();

  void Enqueue(const std::shared_ptr<Queue>& queue, Work work);

  // All the work that a wait for this queue, or for this device, includes.
  [[nodiscard]] std::vector<Point> Ends(const Queue& queue) const;
  [[nodiscard]] std::vector<Point> Ends(int device) const;

  // Nothing waits for a device that has faulted.
  [[nodiscard]] bool Reached(const std::vector<Point>& points) const;

  // A fault comes to light only in these two, so that a test knows which call sees it first.
  CUresult Wait(Lock& lock, int device, const std::vector<Point>& points);
  CUresult Query(int device, const std::vector<Point>& points);

  void Reset(int device);
  [[nodiscard]] CUresult sticky_error(int device) const { return sticky_errors_.at(device); }

  std::mutex mutex;

 private:
  [[noreturn]] void Run();
  bool Advance(Queue& queue, Lock& lock);
  [[nodiscard]] bool Faulted(int device) const { return faults_.at(device) != CUDA_SUCCESS; }

  std::condition_variable enqueued_;
  std::condition_variable advanced_;
  std::vector<std::shared_ptr<Queue>> busy_;
  std::array<CUresult, kMostDevices> faults_{};
  std::array<CUresult, kMostDevices> sticky_errors_{};
};

}  // namespace standin
