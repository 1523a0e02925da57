// A umask that takes rights from the owner would lock culprit out of its own files.
#pragma once

#include <sys/stat.h>

namespace culprit {

// The umask that culprit was started with, which is the one for the program. The first call, which must come before
// any thread or file is made, leaves in force only what it takes from other users.
inline mode_t KeepOwnersRights() {
  static const mode_t given = [] {
    const mode_t mask = umask(0);
    umask(mask & ~mode_t{S_IRWXU});
    return mask;
  }();
  return given;
}

}  // namespace culprit
