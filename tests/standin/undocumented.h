// The driver's progress words and its fault report. README.md lists the ways in which they can be made to go wrong.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

struct Kernel;

namespace standin {

// A kernel's word.
struct Semaphore {
  std::atomic<uint32_t>* word = nullptr;
  uint32_t at_start = 0;
  uint32_t at_end = 0;
};

// Zeros, as far as the shim searches an object. Queued work on the heap looks like words, and differs in every run.
using Moat = std::array<char, 2048>;

// The part of a stream's object that leads to its last launch's word.
class LaunchDescriptor {
 public:
  Semaphore Describe();

 private:
  std::array<std::shared_ptr<std::array<uint32_t, 128>>, 4> descriptors_;
  std::atomic<uint32_t>* words_ = nullptr;
  uint32_t launches_ = 0;
  uint32_t silent_launches_ = 0;
  Semaphore last_;
  [[maybe_unused]] Moat moat_{};
};

// Asks the kernel module, as the driver does when it learns of a fault.
void ReadFaultReport(const Kernel& kernel);

}  // namespace standin
