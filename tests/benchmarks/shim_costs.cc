// The time of calls that do nothing in the stand-in runtime. host_costs.py runs it with and without the shim.
#include <benchmark/benchmark.h>

#include "tests/standin/standin.h"

namespace {

void WithoutStack(benchmark::State& state) {
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(cudaPeekAtLastError());
}

void HotGetter(benchmark::State& state) {
  int device = 0;
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(cudaGetDevice(&device));
}

template <int kDepth>
[[gnu::noinline]] void WithStack(benchmark::State& state) {
  if constexpr (kDepth == 0) {
    for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(cudaFreeHost(nullptr));
  } else {
    WithStack<kDepth - 1>(state);
    benchmark::ClobberMemory();  // keeps this from becoming a jump
  }
}

BENCHMARK(WithoutStack)->Threads(1)->ThreadPerCpu();
BENCHMARK(HotGetter);
BENCHMARK(WithStack<32>);  // forty frames with the library's and libc's

}  // namespace

BENCHMARK_MAIN();
