// The user's project: its root, its files, and the paths of its sources.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "collector/report/report.h"

namespace culprit {

// The nearest file or folder of this name in `folder` or above it.
std::optional<std::filesystem::path> FindAbove(const std::filesystem::path& folder, const std::string& name);

// The top of the repository that holds this folder, or else the folder.
std::filesystem::path ProjectRoot(const std::filesystem::path& folder);

// The frame's file relative to the root, even if the program was built in a checkout at another path.
std::optional<std::string> ProjectPath(const Frame& frame, const std::filesystem::path& root);

// Settings or a baseline. Throws Problem.
std::string ReadProjectFile(const std::filesystem::path& file);

}  // namespace culprit
