// What a process says of itself that its own records cannot.
#pragma once

#include <string>

#include "shim/settings/settings.h"

namespace culprit::shim {

// Tells the launcher, if there is one, where this process writes, or for which errno it cannot.
void AnnounceToLauncher(const Settings& settings, const std::string& folder, int error);

// At load time. If this process was traced before an exec, marks that program's folder as replaced.
void AnnounceExec(const Settings& settings);

}  // namespace culprit::shim
