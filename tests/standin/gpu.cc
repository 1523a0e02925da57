#include "tests/standin/gpu.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

namespace standin {
namespace {

using Clock = std::chrono::steady_clock;

bool Reached(const std::vector<Point>& points) {
  return std::ranges::all_of(points, [](const Point& point) { return point.queue->done >= point.count; });
}

}  // namespace

Gpu::Gpu() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([this] { Run(); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

std::vector<Point> Gpu::Ends(const std::shared_ptr<Queue>& queue) const {
  std::vector<Point> points;
  for (const auto& other : busy_) {
    const bool implied = queue == legacy ? other->blocking : other == legacy && queue != nullptr && queue->blocking;
    if (queue == nullptr || other == queue || implied) points.push_back({other, other->issued});
  }
  return points;
}

void Gpu::Enqueue(const std::shared_ptr<Queue>& queue, Work work) {
  for (Point& point : Ends(queue)) work.after.push_back(std::move(point));
  ++queue->issued;
  if (work.duration.count() == 0 && work.fault == CUDA_SUCCESS && !work.on_host && fault_ == CUDA_SUCCESS &&
      Reached(work.after)) {
    if (work.effect) work.effect();
    ++queue->done;
    return;
  }
  if (std::ranges::find(busy_, queue) == busy_.end()) busy_.push_back(queue);
  queue->pending.push_back(std::move(work));
  enqueued_.notify_one();
}

bool Gpu::Advance(Queue& queue, Lock& lock) {
  if (fault_ != CUDA_SUCCESS || queue.pending.empty() || !Reached(queue.pending.front().after)) return false;
  if (!queue.front_ends) queue.front_ends = Clock::now() + queue.pending.front().duration;
  if (Clock::now() < *queue.front_ends) return false;
  const Work work = std::move(queue.pending.front());
  queue.pending.pop_front();
  queue.front_ends.reset();
  fault_ = work.fault;
  if (work.on_host) lock.unlock();
  if (work.effect) work.effect();
  if (work.on_host) lock.lock();
  if (fault_ == CUDA_SUCCESS) ++queue.done;
  return true;
}

void Gpu::Run() {
  for (Lock lock(mutex);;) {
    bool advanced = false;
    auto next = Clock::now() + std::chrono::hours(1);
    for (const auto& queue : std::vector(busy_)) {
      while (Advance(*queue, lock)) advanced = true;
      if (queue->front_ends && fault_ == CUDA_SUCCESS) next = std::min(next, *queue->front_ends);
    }
    std::erase_if(busy_, [](const auto& queue) { return queue->done == queue->issued; });
    if (advanced) {
      advanced_.notify_all();
    } else {
      enqueued_.wait_until(lock, next);
    }
  }
}

CUresult Gpu::Query(const std::vector<Point>& points) {
  if (fault_ == CUDA_ERROR_ASSERT && sticky_error_ == CUDA_SUCCESS) {
    std::fprintf(stderr, "%s:%u: %s: block: [0,0,0], thread: [3,0,0] Assertion `%s` failed.\n", "kernels.cu", 7U,
                 "void check()", "index < size");
  }
  sticky_error_ = fault_;
  if (fault_ != CUDA_SUCCESS) return fault_;
  return Reached(points) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult Gpu::Wait(Lock& lock, const std::vector<Point>& points) {
  advanced_.wait(lock, [&] { return fault_ != CUDA_SUCCESS || Reached(points); });
  return Query(points);
}

void Gpu::Reset() {
  for (const auto& queue : busy_) {
    queue->pending.clear();
    queue->front_ends.reset();
    queue->done = queue->issued;
  }
  busy_.clear();
  fault_ = sticky_error_ = CUDA_SUCCESS;
}

}  // namespace standin
