// Kokkos's kernels. All are instances of a few launchers, so only the template arguments tell them apart.
#pragma once

#include <optional>
#include <string_view>

namespace culprit::kokkos {

struct Loop {
  std::string_view kind;     // "parallel_for"
  std::string_view functor;  // its type
};

// From a demangled name. Nothing for any other function.
std::optional<Loop> LoopOf(std::string_view function);

}  // namespace culprit::kokkos
