// All that a test program needs in order to run on the stand-ins. README.md says what they do.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// Its address is what cudaLaunchKernel and cuLaunchKernel take. tests/support/cuda.py has the same layout.
struct Kernel {
  const char* name;
  int32_t microseconds = 0;
  int32_t fault = cudaSuccess;  // the sticky error with which it ends
  int32_t pointers = 0;         // how many parameters it has, each of eight bytes
  int32_t module = 0;           // the first launch from each module loads it, and waits for the device

  // What the driver's fault report says, where kernel_module.h is included.
  uint64_t page = 0;
  uint32_t access = UINT32_MAX;  // none: the MMU did not fault
  uint32_t warp_error = 0;
  uint64_t pc = 0;
  uint64_t address = 0;
  uint32_t global_error = 0;
  uint16_t cluster_error = 0;

  uint16_t cluster_width = 0;  // that its code requires

  const void* image = nullptr;  // of one from cuModuleGetFunction, which a test may change
  uint64_t code[4] = {};        // NOLINT(modernize-avoid-c-arrays): a test puts its code's address into any of these
};

inline constexpr Kernel kEmpty{"_Z5emptyv"};
inline constexpr Kernel kSpin{"_Z4spinv", 50'000};
inline constexpr Kernel kStuck{"_Z5stuckv", 60'000'000};
inline constexpr Kernel kStore{"_Z5storePi", 0, cudaSuccess, 1};
inline constexpr Kernel kFault{"_Z5faultv", 1'000, cudaErrorIllegalAddress};
inline constexpr Kernel kNoImage{"_Z7foreignv", 0, cudaErrorNoKernelImageForDevice};  // it cannot be loaded
inline constexpr Kernel kAssert{"_Z5checkv", 1'000, cudaErrorAssert};

// Runs the action once, just before the next stream write, such as a marker, is enqueued. Needs -lcuda.
extern "C" void StandinBeforeNextWrite(void (*action)());

// Macros, so that the call is made from the line that names it. The arguments are the addresses of pointers.
#define LAUNCH(kernel, stream, ...)                                                 \
  __extension__({                                                                   \
    void* launch_arguments[] = {__VA_ARGS__ __VA_OPT__(, ) nullptr};                \
    cudaLaunchKernel(&(kernel), dim3(2), dim3(256), launch_arguments, 0, (stream)); \
  })

#define REQUIRE(condition)                                                         \
  do {                                                                             \
    if (!(condition)) {                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      std::_Exit(3);                                                               \
    }                                                                              \
  } while (false)
#define OK(call) REQUIRE((call) == 0)
