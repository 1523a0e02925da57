// Reads the input as a GPU dump, and as the code image inside one.
#include <sys/mman.h>
#include <unistd.h>

#include "collector/dump/cubin.h"
#include "collector/dump/gpu_dump.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const int file = memfd_create("dump", 0);
  if (write(file, data, size) != static_cast<ssize_t>(size)) std::abort();
  culprit::ReadGpuDump("/proc/self/fd/" + std::to_string(file));
  close(file);
  [[maybe_unused]] const auto place = culprit::Cubin(std::string(data, data + size)).Locate(0x40);
  return 0;
}
