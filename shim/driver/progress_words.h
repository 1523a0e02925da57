// Where the driver keeps the word that the GPU will write at the end of a stream's latest kernel. NOT DOCUMENTED.
//
// It relies on this, seen with driver 580.178 on an H100 and an H200:
//
//   CUstream  --+0---->  the stream's object  --+0x3e0-->  a copy of the last launch's descriptor
//   CUcontext --+0x68->  the legacy stream's                 +0x50: the word's address; +0x58: its value
//
// The descriptor is the QMD of NVIDIA's open-gpu-doc (clcbc0qmd.h, RELEASE_SEMAPHORE0), and the word lies in memory
// that the driver has mapped shared. None of these offsets is assumed: this file lists every path of that form, and
// progress/word_trial.h proves one in the running process. It only reads.
//
// A copy on the device, and a memset of more than 4 KiB, leave a descriptor too. On an H100, for 4 bytes to 512 MiB,
// aligned or not, the word of each was written less than a microsecond before a marker behind it.
// A smaller memset leaves none. On an H200 its bytes had been written when the start of the kernel behind it showed
// (1,800 of 1,800 times), and if it faulted, that start never showed, even for a programmatic launch.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "shim/protocol/words.h"

namespace culprit::shim {

struct WordPath {
  uint32_t to_object = 0;
  uint32_t to_descriptor = 0;
  uint32_t to_pair = 0;
};

// From a stream's or a context's handle, just after a launch. It takes a few milliseconds.
std::vector<WordPath> FindWordPaths(const void* root);

// One stream's path, once every step of it has been read carefully.
class WordSource {
 public:
  static std::optional<WordSource> Open(const void* root, const WordPath& path);

  [[nodiscard]] uint64_t pair() const { return descriptor_ + path_.to_pair; }
  [[nodiscard]] std::optional<protocol::Word> ReadCarefully() const;

  // Only within a call that uses the stream. Each load is from an object that was readable, and to which a live one
  // still points. The address is zero if the path has come to lead elsewhere.
  [[nodiscard]] [[gnu::no_sanitize_address, gnu::no_sanitize_thread]] protocol::Word Read() const {
    if (Load<uint64_t>(root_ + path_.to_object) != object_) return {};
    if (Load<uint64_t>(object_ + path_.to_descriptor) != descriptor_) return {};
    return {Load<uint64_t>(pair()), Load<uint32_t>(pair() + sizeof(uint64_t))};
  }

 private:
  template <typename Value>
  static Value Load(uint64_t address) {
    Value value{};
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }

  WordPath path_;
  uint64_t root_ = 0;
  uint64_t object_ = 0;
  uint64_t descriptor_ = 0;
};

}  // namespace culprit::shim
