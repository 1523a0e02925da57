#include "tests/standin/gpu.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>
#include <utility>

namespace standin {

using Clock = std::chrono::steady_clock;

Gpus::Gpus() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([this] { Run(); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

std::vector<Point> Gpus::Ends(const Queue& queue) const {
  std::vector<Point> points = Ends(queue.device);
  std::erase_if(points, [&](const Point& point) {
    const Queue& other = *point.queue;
    return &other != &queue && !(queue.legacy ? other.blocking : other.legacy && queue.blocking);
  });
  return points;
}

std::vector<Point> Gpus::Ends(int device) const {
  std::vector<Point> points;
  for (const auto& queue : busy_) {
    if (queue->device == device) points.push_back({queue, queue->issued});
  }
  return points;
}

bool Gpus::Reached(const std::vector<Point>& points) const {
  return std::ranges::all_of(
      points, [&](const Point& point) { return point.queue->done >= point.count || Faulted(point.queue->device); });
}

void Gpus::Enqueue(const std::shared_ptr<Queue>& queue, Work work) {
  for (Point& point : Ends(*queue)) work.after.push_back(std::move(point));
  ++queue->issued;
  if (work.duration.count() == 0 && work.fault == CUDA_SUCCESS && !work.on_host && !Faulted(queue->device) &&
      Reached(work.after)) {
    if (work.effect) work.effect();
    if (work.semaphore.word != nullptr) *work.semaphore.word = work.semaphore.at_end;
    ++queue->done;
    return;
  }
  if (std::ranges::find(busy_, queue) == busy_.end()) busy_.push_back(queue);
  queue->pending.push_back(std::move(work));
  enqueued_.notify_one();
}

bool Gpus::Advance(Queue& queue, Lock& lock) {
  if (Faulted(queue.device) || queue.pending.empty() || !Reached(queue.pending.front().after)) return false;
  const Semaphore semaphore = queue.pending.front().semaphore;
  if (!queue.front_ends) {
    queue.front_ends = Clock::now() + queue.pending.front().duration;
    if (semaphore.word != nullptr) *semaphore.word = semaphore.at_start;
  }
  if (Clock::now() < *queue.front_ends) return false;
  const Work work = std::move(queue.pending.front());
  queue.pending.pop_front();
  queue.front_ends.reset();
  faults_.at(queue.device) = work.fault;
  if (work.on_host) lock.unlock();
  if (work.effect) work.effect();
  if (work.on_host) lock.lock();
  if (work.fault != CUDA_SUCCESS && work.fault != CUDA_ERROR_ASSERT && work.kernel != nullptr)
    ReadFaultReport(*work.kernel);
  if (Faulted(queue.device)) return true;
  if (semaphore.word != nullptr) *semaphore.word = semaphore.at_end;
  ++queue.done;
  return true;
}

void Gpus::Run() {
  for (Lock lock(mutex);;) {
    bool advanced = false;
    auto next = Clock::now() + std::chrono::hours(1);
    for (const auto& queue : std::vector(busy_)) {
      while (Advance(*queue, lock)) advanced = true;
      if (queue->front_ends && !Faulted(queue->device)) next = std::min(next, *queue->front_ends);
    }
    std::erase_if(busy_, [](const auto& queue) { return queue->done == queue->issued; });
    if (advanced) {
      advanced_.notify_all();
    } else {
      enqueued_.wait_until(lock, next);
    }
  }
}

CUresult Gpus::Query(int device, const std::vector<Point>& points) {
  const CUresult fault = faults_.at(device);
  if (std::exchange(sticky_errors_.at(device), fault) == CUDA_SUCCESS && fault == CUDA_ERROR_ASSERT) {
    std::fprintf(stderr, "%s:%u: %s: block: [0,0,0], thread: [3,0,0] Assertion `%s` failed.\n", "kernels.cu", 7U,
                 "void check()", "index < size");
  }
  if (fault != CUDA_SUCCESS) return fault;
  return Reached(points) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult Gpus::Wait(Lock& lock, int device, const std::vector<Point>& points) {
  advanced_.wait(lock, [&] { return Faulted(device) || Reached(points); });
  return Query(device, points);
}

void Gpus::Reset(int device) {
  std::erase_if(busy_, [&](const auto& queue) {
    if (queue->device != device) return false;
    queue->pending.clear();
    queue->front_ends.reset();
    queue->done = queue->issued;
    return true;
  });
  faults_.at(device) = sticky_errors_.at(device) = CUDA_SUCCESS;
}

}  // namespace standin
