// The loader's list of the objects in the process.
#pragma once

#include <link.h>

#include "shim/guards/fork_guard.h"

namespace culprit::shim {

// In the order of loading, for as long as `visit(const dl_phdr_info&)` returns true.
template <typename Visit>
void ForEachObject(Visit visit) {
  const ForkGuard guard;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) { return (*static_cast<Visit*>(data))(*object) ? 0 : 1; }, &visit);
}

}  // namespace culprit::shim
