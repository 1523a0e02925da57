// Invariants of the collector's own state, held in every build.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace culprit {

// For what only a bug in culprit can break. Whatever a damaged or foreign trace can cause is a caveat or a Problem.
inline void Invariant(bool holds, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "culprit: a bug in culprit broke an invariant at %s:%d\n", file, line);
  std::abort();
}

}  // namespace culprit
