// Reading and writing the files of a trace, which may be damaged or somebody else's.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace culprit {

namespace fs = std::filesystem;

class Descriptor {
 public:
  // For reading. Anything but a regular file, which might block or never end, counts as missing.
  explicit Descriptor(const fs::path& path);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  explicit operator bool() const { return fd_ >= 0; }
  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] size_t size() const { return size_; }

  // Returns how many bytes were there.
  size_t ReadAt(size_t offset, void* into, size_t bytes) const;

 private:
  int fd_;
  size_t size_ = 0;
};

// Nothing if the file is missing or larger than the limit.
std::optional<std::string> ReadFile(const fs::path& path, size_t limit);

// Readers see the old file or the whole new one.
bool ReplaceFile(const fs::path& path, std::string_view contents);

// A zstd frame with a checksum.
std::string Compress(std::string_view data);
std::optional<std::string> Decompress(std::string_view frame, size_t limit);

// Throws Problem unless the path is a trace that this version can read.
void CheckTrace(const fs::path& trace);

// Sorted by name.
std::vector<fs::path> ProcessFolders(const fs::path& trace);

}  // namespace culprit
