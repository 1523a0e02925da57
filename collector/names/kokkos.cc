#include "collector/names/kokkos.h"

#include <array>
#include <utility>

namespace culprit::kokkos {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kLoops = {{
    {"Kokkos::Impl::ParallelFor<", "parallel_for"},
    {"Kokkos::Impl::ParallelReduce<", "parallel_reduce"},
    {"Kokkos::Impl::ParallelScan<", "parallel_scan"},
    {"Kokkos::Impl::ParallelScanWithTotal<", "parallel_scan"},
}};

std::string_view Inside(std::string_view instance) { return instance.substr(instance.find('<') + 1); }

std::string_view FirstOf(std::string_view arguments) {
  int depth = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const char c = arguments[i];
    if (depth == 0 && (c == ',' || c == '>')) return arguments.substr(0, i);
    depth += c == '<' || c == '(' ? 1 : c == '>' || c == ')' ? -1 : 0;
  }
  return arguments;
}

}  // namespace

std::optional<Loop> LoopOf(std::string_view function) {
  if (!function.starts_with("void Kokkos::Impl::cuda_parallel_launch_")) return std::nullopt;
  const std::string_view driver = Inside(function);
  for (const auto& [type, kind] : kLoops) {
    if (!driver.starts_with(type)) continue;
    std::string_view functor = Inside(driver);
    if (functor.starts_with("Kokkos::Impl::CombinedFunctorReducer<") ||
        functor.starts_with("Kokkos::Impl::CudaFunctorAdapter<"))
      functor = Inside(functor);
    if (functor.starts_with("__nv_")) break;  // a lambda's wrapper on the host
    return Loop{kind, FirstOf(functor)};
  }
  return std::nullopt;
}

}  // namespace culprit::kokkos
