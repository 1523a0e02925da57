// The stand-in's one device: streams whose work takes time, and is done by a thread of its own.
#pragma once

#include <cuda.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace standin {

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
};

struct Queue {
  bool blocking = true;
  std::deque<Work> pending;
  uint64_t issued = 0;
  uint64_t done = 0;
  std::optional<std::chrono::steady_clock::time_point> front_ends;
};

// Callers hold `mutex`.
class Gpu {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Gpu();

  void Enqueue(const std::shared_ptr<Queue>& queue, Work work);

  // All the work that a wait for this queue includes, or, without a queue, all work.
  [[nodiscard]] std::vector<Point> Ends(const std::shared_ptr<Queue>& queue) const;

  // A fault comes to light only in these two, so that a test knows which call sees it first.
  CUresult Wait(Lock& lock, const std::vector<Point>& points);
  CUresult Query(const std::vector<Point>& points);

  void Reset();
  [[nodiscard]] CUresult sticky_error() const { return sticky_error_; }

  std::mutex mutex;
  const std::shared_ptr<Queue> legacy = std::make_shared<Queue>();

 private:
  [[noreturn]] void Run();
  bool Advance(Queue& queue, Lock& lock);

  std::condition_variable enqueued_;
  std::condition_variable advanced_;
  std::vector<std::shared_ptr<Queue>> busy_;
  CUresult fault_ = CUDA_SUCCESS;
  CUresult sticky_error_ = CUDA_SUCCESS;
};

}  // namespace standin
