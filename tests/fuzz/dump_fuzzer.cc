// Reads the input as a GPU dump. Mutations keep its size, so that its offsets hold, and are spread evenly over the
// sections and their headers, those of the code images inside it too.
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <span>

#include "collector/dump/gpu_dump.h"
#include "tests/fuzz/fuzzer.h"

namespace {

using Bytes = std::span<uint8_t>;

Bytes Slice(Bytes bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset ? bytes.subspan(offset, size) : Bytes();
}

template <typename Header>
Header Read(Bytes bytes) {
  Header header{};
  if (bytes.size() >= sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

Bytes PickRegion(Bytes file, std::minstd_rand& random) {
  const auto header = Read<Elf64_Ehdr>(file);
  if (std::memcmp(&header, ELFMAG, SELFMAG) != 0 || header.e_shnum == 0) return file;
  if (random() % 32 == 0) return file.first(sizeof header);
  const auto entry_at = [&](uint64_t index) {
    return Slice(file, header.e_shoff + index * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
  };
  // The seeds' first section is a code image, which holds more than all the tables together.
  const bool image = header.e_type == ET_CORE && random() % 2 == 0;
  const Bytes entry = entry_at(image ? 1 : random() % header.e_shnum);
  const auto section = Read<Elf64_Shdr>(entry);
  const Bytes body = Slice(file, section.sh_offset, section.sh_size);
  if (body.empty() || body.size() == file.size() || random() % 4 == 0) return entry.empty() ? file : entry;
  return PickRegion(body, random);
}

}  // namespace

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t /*max_size*/, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0) return 0;
  if (random() % 256 == 0) return random() % size;
  const Bytes region = PickRegion({data, size}, random);
  const Bytes word = Slice(region, random() % region.size() / 4 * 4, 4);
  if (word.empty() || random() % 2 == 0) {
    LLVMFuzzerMutate(region.data(), region.size(), region.size());
    return size;
  }
  const auto old = Read<uint32_t>(word);
  const std::array<uint64_t, 6> values = {0, random() % 40, old + 1, old - 1, old + 16, UINT32_MAX};
  std::memcpy(word.data(), &values.at(random() % values.size()), word.size());
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("dump", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  const auto length = static_cast<ssize_t>(size);
  if (pwrite(file, data, size, 0) != length || ftruncate(file, length) != 0) std::abort();
  culprit::ReadGpuDump(path);
  return 0;
}
