// Writing a file that the user named.
#pragma once

#include <filesystem>
#include <string_view>

namespace culprit {

// As a file's name.
inline constexpr const char* kStandardOutput = "-";

// Makes the file's folder, and throws Problem if the file could not be written. It leaves the file as it is.
void CheckWritable(const std::filesystem::path& file);

// An earlier file stays whole if this fails. Throws Problem.
void SaveFile(const std::filesystem::path& file, std::string_view contents);

}  // namespace culprit
